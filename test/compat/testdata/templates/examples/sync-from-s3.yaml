AWSTemplateFormatVersion: 2010-09-09
Description: Keeps a stack in step with a template in S3.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  ServiceRoleName:
    Type: String
    Default: acme-cloudformation
    Description: The role that CloudFormation provisions with. It must be among Stackhand's PassableRoleArns.
  Bucket:
    Type: String
    Default: acme-templates
  RetentionDays:
    Type: Number
    Default: 4

Resources:
  Queues:
    Type: Custom::StackSync
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-stacksync
      StackName: acme-queues
      ServiceRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ServiceRoleName}
      Source:
        S3: {Bucket: !Ref Bucket, Prefix: queues}
      Parameters:
        RetentionDays: !Ref RetentionDays
      Outputs: [QueueUrl]
      Interval: 5m
      DestroyStackOnDeletion: true

Outputs:
  QueueUrl:
    Value: !GetAtt Queues.Outputs.QueueUrl
  Revision:
    Value: !GetAtt Queues.Revision

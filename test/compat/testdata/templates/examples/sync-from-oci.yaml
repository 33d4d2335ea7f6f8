AWSTemplateFormatVersion: 2010-09-09
Description: Keeps a stack at the highest 1.x release that flux push artifact has put in ECR.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  ServiceRoleName:
    Type: String
    Default: acme-cloudformation
    Description: The role that CloudFormation provisions with. It must be among Stackhand's PassableRoleArns.

Resources:
  Monitoring:
    Type: Custom::StackSync
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-stacksync
      StackName: acme-monitoring
      ServiceRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ServiceRoleName}
      Source:
        Oci:
          Url: !Sub oci://${AWS::AccountId}.dkr.ecr.${AWS::Region}.${AWS::URLSuffix}/acme/monitoring
          Semver: 1.x
      Tags: {Team: platform}
      Interval: 15m

AWSTemplateFormatVersion: 2010-09-09
Description: Keeps two stacks in step with a Git branch, one after the other.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  ServiceRoleName:
    Type: String
    Default: acme-cloudformation
    Description: The role that CloudFormation provisions with. It must be among Stackhand's PassableRoleArns.
  RepositoryUrl:
    Type: String
    Default: https://git.example.com/acme/platform.git
  SecretArn:
    Type: String
    Default: ""
    Description: For a private repository. It must be among Stackhand's SourceSecretArns.

Resources:
  Topic:
    Type: AWS::SNS::Topic

  Network:
    Type: Custom::StackSync
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-stacksync
      StackName: acme-network
      ServiceRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ServiceRoleName}
      Source:
        Git: {Url: !Ref RepositoryUrl, Branch: main, SecretArn: !Ref SecretArn}
      TemplatePath: stacks/network.yaml
      Interval: 5m
      RetryInterval: 30m
      NotificationTopicArn: !Ref Topic

  App:
    Type: Custom::StackSync
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-stacksync
      StackName: acme-app
      ServiceRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ServiceRoleName}
      Source:
        Git: {Url: !Ref RepositoryUrl, Branch: main, SecretArn: !Ref SecretArn}
      TemplatePath: stacks/app.yaml
      Capabilities: [CAPABILITY_IAM]
      WaitForStacks: [acme-network]
      Interval: 5m
      RetryInterval: 30m
      NotificationTopicArn: !Ref Topic

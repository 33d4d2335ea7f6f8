AWSTemplateFormatVersion: 2010-09-09
Description: >-
  One environment of a Git repository: five stacks, with parameter files and a chain of outputs.
  It fits the repository in internal/resource/stacksync/testdata/repository.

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
  Environment:
    Type: String
    Default: staging
    Description: The folder of environments/ that has the parameter files.

Resources:
  Network:
    Type: Custom::StackSync
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-stacksync
      StackName: !Sub ${Environment}-network
      ServiceRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ServiceRoleName}
      Source:
        Git: {Url: !Ref RepositoryUrl, Branch: main}
      TemplatePath: stacks/network.yaml
      ParametersPath: !Sub environments/${Environment}/network.yaml
      Interval: 5m

  # ParametersFrom waits for the other stack and, unlike a GetAtt, follows the output when a commit changes it.
  Database:
    Type: Custom::StackSync
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-stacksync
      StackName: !Sub ${Environment}-database
      ServiceRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ServiceRoleName}
      Source:
        Git: {Url: !Ref RepositoryUrl, Branch: main}
      TemplatePath: stacks/database.yaml
      ParametersPath: !Sub environments/${Environment}/database.json
      ParametersFrom:
        Domain: {Stack: !Sub "${Environment}-network", Output: Domain}
      Interval: 5m

  # Its template nests others by their paths. Alarms may go; any other removal waits for an approval.
  App:
    Type: Custom::StackSync
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-stacksync
      StackName: !Sub ${Environment}-app
      ServiceRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ServiceRoleName}
      Source:
        Git: {Url: !Ref RepositoryUrl, Branch: main}
      TemplatePath: stacks/app.yaml
      ParametersPath: !Sub environments/${Environment}/app.json
      ParametersFrom:
        DatabaseHost: {Stack: !Sub "${Environment}-database", Output: Host}
      AllowDestructiveChangesTo: [AWS::CloudWatch::Alarm]
      Interval: 5m

  Monitoring:
    Type: Custom::StackSync
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-stacksync
      StackName: !Sub ${Environment}-monitoring
      ServiceRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ServiceRoleName}
      Source:
        Git: {Url: !Ref RepositoryUrl, Branch: main}
      TemplatePath: stacks/monitoring.yaml
      ParametersPath: !Sub environments/${Environment}/monitoring.yaml
      ParametersFrom:
        HealthCheck: {Stack: !Sub "${Environment}-app", Output: HealthCheck}
      Interval: 5m

  Audit:
    Type: Custom::StackSync
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-stacksync
      StackName: !Sub ${Environment}-audit
      ServiceRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ServiceRoleName}
      Source:
        Git: {Url: !Ref RepositoryUrl, Branch: main}
      TemplatePath: stacks/audit.yaml
      ParametersPath: !Sub environments/${Environment}/audit.json
      Interval: 5m

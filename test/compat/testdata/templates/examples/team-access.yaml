AWSTemplateFormatVersion: 2010-09-09
Description: Lets a team's roles into a cluster, in any authentication mode.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  ClusterName:
    Type: String
    Default: prod
    Description: A cluster in which stackhand grant has been run.
  DeveloperGroups:
    Type: CommaDelimitedList
    Default: payments-view
    Description: Kubernetes groups, which your own RoleBindings give their rights.

Resources:
  Team:
    Type: Custom::AwsAuthMapping
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-eks
      ClusterName: !Ref ClusterName
      Mappings:
        - Arn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/teams/payments-developer
          Username: "payments:{{SessionName}}"
          Groups: !Ref DeveloperGroups
        - Arn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/payments-pipeline
          Username: payments-pipeline
          Groups: [payments-deploy]

Outputs:
  AuthenticationMode:
    Value: !GetAtt Team.AuthenticationMode

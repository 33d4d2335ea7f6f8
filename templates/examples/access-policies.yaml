AWSTemplateFormatVersion: 2010-09-09
Description: Lets a team view a whole cluster and edit its own namespaces, with no RBAC to write.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  ClusterName:
    Type: String
    Default: prod
    Description: A cluster in API or API_AND_CONFIG_MAP mode, in which stackhand grant has been run.
  Namespaces:
    Type: CommaDelimitedList
    Default: payments,payments-*
    Description: Where the team may edit. They need not exist yet.
  PermissionsBoundaryName:
    Type: String
    Default: ""
    Description: A boundary for the role, if your account requires one.

Conditions:
  WithBoundary: !Not [!Equals [!Ref PermissionsBoundaryName, ""]]

Resources:
  # Whoever IAM allows to assume this role is in the team.
  TeamRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action: sts:AssumeRole

  Team:
    Type: Custom::AwsAuthMapping
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-eks
      ClusterName: !Ref ClusterName
      Mappings:
        - Arn: !GetAtt TeamRole.Arn
          AccessPolicies:
            - PolicyArn: AmazonEKSViewPolicy
              AccessScope: {Type: cluster}
            - PolicyArn: AmazonEKSEditPolicy
              AccessScope: {Type: namespace, Namespaces: !Ref Namespaces}

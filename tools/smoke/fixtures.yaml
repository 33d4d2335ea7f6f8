AWSTemplateFormatVersion: 2010-09-09
Description: The roles that Stackhand's examples expect, for one run of make smoke.

Parameters:
  Prefix:
    Type: String
  PermissionsBoundaryName:
    Type: String
    Default: ""

Conditions:
  WithBoundary: !Not [!Equals [!Ref PermissionsBoundaryName, ""]]

Resources:
  ServiceRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Prefix}-cloudformation
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: cloudformation.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: queues
          PolicyDocument:
            Version: 2012-10-17
            Statement: [{Effect: Allow, Action: "sqs:*", Resource: !Sub "arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${Prefix}-*"}]

  NodeRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Prefix}-nodes
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: codebuild.amazonaws.com}, Action: "sts:AssumeRole"}]

  DeveloperRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Prefix}-developer
      Path: /teams/
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: codebuild.amazonaws.com}, Action: "sts:AssumeRole"}]

  PipelineRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Prefix}-pipeline
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: codebuild.amazonaws.com}, Action: "sts:AssumeRole"}]

AWSTemplateFormatVersion: 2010-09-09
Description: The roles that Stackhand's examples expect, for one run of make smoke.

Parameters:
  Prefix:
    Type: String

Resources:
  ServiceRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Prefix}-cloudformation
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
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: codebuild.amazonaws.com}, Action: "sts:AssumeRole"}]

  DeveloperRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Prefix}-developer
      Path: /teams/
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: codebuild.amazonaws.com}, Action: "sts:AssumeRole"}]

  PipelineRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Prefix}-pipeline
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: codebuild.amazonaws.com}, Action: "sts:AssumeRole"}]

AWSTemplateFormatVersion: 2010-09-09
Description: A role, a managed policy and attachments that every Region of a stack set declares alike.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  NodeRoleName:
    Type: String
    Default: eks-nodes
    Description: A role that something else has made.
  DeployerAccess:
    Type: String
    Default: ViewOnlyAccess
    AllowedValues: [ViewOnlyAccess, SupportUser]

Resources:
  # ${AWS::Region} has no place in these: the Regions would declare different things.
  ArtifactsPolicy:
    Type: Custom::IamManagedPolicy
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-iam
      ManagedPolicyName: acme-read-artifacts
      Description: Reads the artifact bucket of any Region.
      PolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub arn:${AWS::Partition}:s3:::acme-artifacts-*/*

  Deployer:
    Type: Custom::IamRole
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-iam
      RoleName: acme-deployer
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Principal: {Service: codebuild.amazonaws.com}
            Action: sts:AssumeRole
            Condition:
              StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}
      PolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Action: eks:DescribeCluster
            Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*
      ManagedPolicyArns:
        - !Ref ArtifactsPolicy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/job-function/${DeployerAccess}
      Tags:
        Team: platform

  NodePolicies:
    Type: Custom::IamPolicyAttachments
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-iam
      RoleName: !Ref NodeRoleName
      ManagedPolicyArns:
        - !Ref ArtifactsPolicy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonSSMManagedInstanceCore

Outputs:
  DeployerArn:
    Value: !GetAtt Deployer.Arn

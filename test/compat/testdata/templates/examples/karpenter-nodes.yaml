AWSTemplateFormatVersion: 2010-09-09
Description: A role for Karpenter's nodes, and the mapping that lets them join.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  ClusterName:
    Type: String
    Default: prod
    Description: A cluster in which stackhand grant has been run.
  PermissionsBoundaryName:
    Type: String
    Default: ""
    Description: A boundary for the role, if your account requires one.

Conditions:
  WithBoundary: !Not [!Equals [!Ref PermissionsBoundaryName, ""]]

Resources:
  NodeRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Principal: {Service: !Sub "ec2.${AWS::URLSuffix}"}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKS_CNI_Policy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly

  # EKS does not know of these nodes, so nothing keeps a Delete from locking them
  # out. Drain them before you delete the stack.
  Nodes:
    Type: Custom::AwsAuthMapping
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-eks
      ClusterName: !Ref ClusterName
      Mappings:
        - Arn: !GetAtt NodeRole.Arn
          Type: EC2_LINUX

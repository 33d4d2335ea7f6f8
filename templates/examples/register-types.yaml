AWSTemplateFormatVersion: 2010-09-09
Description: Registers two resource types, a hook and a module, and keeps them at the highest version.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  PackageBucket:
    Type: String
    Default: acme-registry
    Description: The handler packages are in the bucket <PackageBucket>-<Region>.
  Version:
    Type: String
    Default: 1.0.0
  RandomStr:
    Type: String
    Default: first
    Description: Change this to have the roles checked and repaired without a new version.

Resources:
  ClusterType:
    Type: Custom::RegisterType
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-registry
      TypeName: Acme::EKS::Cluster
      Version: !Ref Version
      SchemaHandlerPackage: !Sub s3://${PackageBucket}-${AWS::Region}/${Version}/acme-eks-cluster.zip
      RandomStr: !Ref RandomStr
      IamPolicy:
        Version: 2012-10-17
        Statement:
          - Sid: Clusters
            Effect: Allow
            Action:
              - eks:AssociateEncryptionConfig
              - eks:CreateCluster
              - eks:DeleteCluster
              - eks:DescribeCluster
              - eks:DescribeUpdate
              - eks:ListClusters
              - eks:ListTagsForResource
              - eks:ListUpdates
              - eks:TagResource
              - eks:UntagResource
              - eks:UpdateClusterConfig
              - eks:UpdateClusterVersion
            Resource: "*"
          - Sid: Networks
            Effect: Allow
            Action:
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeRouteTables
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSubnets
              - ec2:DescribeVpcs
            Resource: "*"
          - Sid: ProxyFunctions
            Effect: Allow
            Action:
              - lambda:CreateFunction
              - lambda:DeleteFunction
              - lambda:GetFunction
              - lambda:InvokeFunction
              - lambda:UpdateFunctionCode
              - lambda:UpdateFunctionConfiguration
            Resource: !Sub arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:acme-eks-proxy-*
          - Sid: PassClusterRoles
            Effect: Allow
            Action: iam:PassRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/acme-eks-*
            Condition:
              StringEquals:
                iam:PassedToService: [eks.amazonaws.com, lambda.amazonaws.com]
          - Sid: SecretsEncryption
            Effect: Allow
            Action: [kms:CreateGrant, kms:DescribeKey]
            Resource: !Sub arn:${AWS::Partition}:kms:*:${AWS::AccountId}:key/*
            Condition:
              Bool:
                aws:SecureTransport: true

  HelmType:
    Type: Custom::RegisterType
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-registry
      TypeName: Acme::Kubernetes::Helm
      Version: !Ref Version
      SchemaHandlerPackage: !Sub s3://${PackageBucket}-${AWS::Region}/${Version}/acme-kubernetes-helm.zip
      RandomStr: !Ref RandomStr
      IamPolicy:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Action:
              - ec2:DescribeRouteTables
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSubnets
              - ec2:DescribeVpcs
              - ecr:BatchCheckLayerAvailability
              - ecr:BatchGetImage
              - ecr:GetAuthorizationToken
              - ecr:GetDownloadUrlForLayer
              - eks:DescribeCluster
            Resource: "*"
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub arn:${AWS::Partition}:s3:::acme-charts-*/*
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:*:${AWS::AccountId}:secret:helm/*

  EncryptionHook:
    Type: Custom::RegisterType
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-registry
      Kind: HOOK
      TypeName: Acme::S3::RequireEncryption
      Version: !Ref Version
      SchemaHandlerPackage: !Sub s3://${PackageBucket}-${AWS::Region}/${Version}/acme-s3-requireencryption.zip
      IamPolicy:
        Version: 2012-10-17
        Statement:
          Effect: Allow
          Action: kms:DescribeKey
          Resource: "*"
      # A string of JSON keeps its numbers and booleans; in a map they would arrive as text.
      Configuration: >-
        {"CloudFormationConfiguration": {"HookConfiguration":
          {"HookInvocationStatus": "ENABLED", "TargetOperations": ["RESOURCE"], "FailureMode": "WARN",
          "Properties": {"MinimumKeyBits": 256}}}}

  BucketModule:
    Type: Custom::RegisterType
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-registry
      Kind: MODULE
      TypeName: Acme::S3::Bucket::MODULE
      Version: 2.3.0
      SchemaHandlerPackage: !Sub s3://${PackageBucket}-${AWS::Region}/modules/acme-s3-bucket-2.3.0.zip

Outputs:
  ClusterTypeVersion:
    Value: !GetAtt ClusterType.Version

AWSTemplateFormatVersion: 2010-09-09
Description: A role that can only read, for stackhand access, diff, drift and owners. Deploy it once in an account, for all Regions.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    AllowedPattern: "[a-z][a-z0-9-]{0,29}"
    Description: The Prefix that Stackhand was installed with. The role is named <Prefix>-read-only.
  BucketNames:
    Type: CommaDelimitedList
    Description: The record bucket and the sync bucket of each Region, and any bucket that a Custom::StackSync takes its template from. A name may have wildcards.
  TrustedPrincipalArns:
    Type: CommaDelimitedList
    Default: ""
    Description: The roles, users or accounts that may assume the role. Give these, GitHubRepository, or both.
  GitHubRepository:
    Type: String
    Default: ""
    AllowedPattern: "([\\w.-]+/[\\w.-]+)?"
    Description: The owner/name whose pull requests may assume the role. The account needs GitHub's OIDC provider.

Rules:
  SomeoneIsTrusted:
    RuleCondition: !Equals [!Ref GitHubRepository, ""]
    Assertions:
      - Assert: !Not [{"Fn::Contains": [!Ref TrustedPrincipalArns, ""]}]
        AssertDescription: Give TrustedPrincipalArns or GitHubRepository.

Conditions:
  WithPrincipals: !Not [!Equals [!Join ["", !Ref TrustedPrincipalArns], ""]]
  WithGitHub: !Not [!Equals [!Ref GitHubRepository, ""]]

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Prefix}-read-only
      # The tag keeps the functions from changing the role.
      Tags: [{Key: "stackhand:provider", Value: !Ref Prefix}]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement:
          - !If
            - WithPrincipals
            - Effect: Allow
              Principal: {AWS: !Ref TrustedPrincipalArns}
              Action: sts:AssumeRole
            - !Ref AWS::NoValue
          - !If
            - WithGitHub
            - Effect: Allow
              Principal:
                Federated: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/token.actions.githubusercontent.com
              Action: sts:AssumeRoleWithWebIdentity
              Condition:
                StringEquals:
                  token.actions.githubusercontent.com:aud: sts.amazonaws.com
                  token.actions.githubusercontent.com:sub: !Sub repo:${GitHubRepository}:pull_request
            - !Ref AWS::NoValue
      Policies:
        - PolicyName: read
          PolicyDocument:
            Version: 2012-10-17
            Statement:
              - Sid: Descriptions
                Effect: Allow
                Action:
                  - cloudformation:BatchDescribe*
                  - cloudformation:Describe*
                  - cloudformation:GetTemplate
                  - cloudformation:List*
                  - eks:Describe*
                  - eks:List*
                  - iam:Get*
                  - iam:List*
                Resource: "*"
              - Sid: Parameters
                Effect: Allow
                Action: ["ssm:GetParameter", "ssm:GetParameterHistory"]
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:*:${AWS::AccountId}:parameter/stackhand/*
                  - !Sub arn:${AWS::Partition}:ssm:*:${AWS::AccountId}:parameter/cfn-registry/*
              # Fn::Join takes only a literal separator, so these ARNs match any partition.
              - Sid: ListBuckets
                Effect: Allow
                Action: s3:ListBucket
                Resource: !Split [",", !Join ["", ["arn:*:s3:::", !Join [",arn:*:s3:::", !Ref BucketNames]]]]
              - Sid: ReadObjects
                Effect: Allow
                Action: s3:GetObject
                Resource: !Split [",", !Join ["", ["arn:*:s3:::", !Join ["/*,arn:*:s3:::", !Ref BucketNames], "/*"]]]

Outputs:
  RoleArn:
    Description: The role, for --role-arns and stackhand grant --read-only.
    Value: !GetAtt Role.Arn

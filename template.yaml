AWSTemplateFormatVersion: 2010-09-09
Transform: AWS::Serverless-2016-10-31
Description: Stackhand, a provider of CloudFormation custom resources.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    AllowedPattern: "[a-z][a-z0-9-]{0,29}"
    Description: Begins the names of the functions, their roles and the exports.
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
    Description: What the functions were built for.
  EnableRegistry:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Install the function for Custom::RegisterType.
  EnableIam:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Install the function for Custom::IamRole, Custom::IamManagedPolicy and Custom::IamPolicyAttachments.
  EnableEks:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Install the function for Custom::AwsAuthMapping and Custom::AccessEntryMigration.
  EnableStackSync:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Install the function for Custom::StackSync, its bucket and its schedule.
  PermissionsBoundaryName:
    Type: String
    Default: ""
    AllowedPattern: "[\\w+=,.@/-]*"
    Description: A managed policy that bounds Stackhand's roles, and must bound every role that they make, or whose trust or attachments they change.
  RoleNamePrefixes:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: " *([\\w+=.@-][\\w+=.@/-]*)? *"
    ConstraintDescription: Each prefix is the start of a path and name, with no leading slash and no wildcard, such as acme- or teams/.
    Description: Only roles and managed policies whose path and name begin with one of these can be changed. Empty allows all.
  AllowedClusters:
    Type: CommaDelimitedList
    Default: "*"
    Description: The clusters that the eks function may act on. A name may have wildcards.
  AssumableRoleArns:
    Type: CommaDelimitedList
    Default: ""
    Description: The roles that AssumeRoleArn may name. An ARN may have wildcards.
  PassableRoleArns:
    Type: CommaDelimitedList
    Default: ""
    Description: The roles that ServiceRoleArn may name, and those for ExecutionRoleArn and LogRoleArn outside RoleNamePrefixes. An ARN may have wildcards.
  SourceSecretArns:
    Type: CommaDelimitedList
    Default: ""
    Description: The secrets that a Source's SecretArn may name. An ARN may have wildcards.
  VpcSubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Subnets for the eks and stacksync functions, to reach private clusters and sources. Empty keeps them outside any VPC.
  VpcSecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Their security groups. Required with VpcSubnetIds.
  CheckDrift:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Check every registered type, role, policy, attachment and mapping for drift on a schedule.
  DriftClusters:
    Type: CommaDelimitedList
    Default: ""
    Description: The clusters to check for drift on a schedule.
  DriftSchedule:
    Type: String
    Default: rate(15 minutes)
    Description: How often drift is checked for.
  RepairDrift:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Have the scheduled checks put back what was declared.
  SyncConcurrency:
    Type: Number
    Default: 6
    MinValue: 1
    MaxValue: 100
    Description: How many invocations the sync schedule holds at once, its ticks included. Keep it well under the account's Lambda concurrency.
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]+)?"
    Description: A topic in this Region for alarms about functions that fail, and about drift.
  AlarmTopicName:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9_-]*"
    Description: The same by name, for a topic in this account and Region. AlarmTopicArn wins over it.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long the functions' logs are kept.

Rules:
  # An empty prefix among others would allow every role.
  NoEmptyPrefix:
    RuleCondition: {"Fn::Contains": [!Ref RoleNamePrefixes, ""]}
    Assertions:
      - Assert: {"Fn::EachMemberEquals": [!Ref RoleNamePrefixes, ""]}
        AssertDescription: RoleNamePrefixes has an empty item. Remove the stray comma.
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [{"Fn::Contains": [!Ref VpcSubnetIds, ""]}]
    Assertions:
      - Assert: !Not [{"Fn::Contains": [!Ref VpcSecurityGroupIds, ""]}]
        AssertDescription: VpcSubnetIds needs VpcSecurityGroupIds.

Conditions:
  WithRegistry: !Equals [!Ref EnableRegistry, "true"]
  WithIam: !Equals [!Ref EnableIam, "true"]
  WithEks: !Equals [!Ref EnableEks, "true"]
  WithStackSync: !Equals [!Ref EnableStackSync, "true"]
  WithPassableRoles: !Not [!Equals [!Join ["", !Ref PassableRoleArns], ""]]
  WithSourceSecrets: !Not [!Equals [!Join ["", !Ref SourceSecretArns], ""]]
  WithAssumableRoles: !Not [!Equals [!Join ["", !Ref AssumableRoleArns], ""]]
  WithVpc: !Not [!Equals [!Join ["", !Ref VpcSubnetIds], ""]]
  WithDriftCheck: !And [!Condition WithEks, !Not [!Equals [!Join ["", !Ref DriftClusters], ""]]]
  WithRecordChecks: !Equals [!Ref CheckDrift, "true"]
  WithRegistryCheck: !And [!Condition WithRegistry, !Condition WithRecordChecks]
  WithIamCheck: !And [!Condition WithIam, !Condition WithRecordChecks]
  WithEksCheck: !And [!Condition WithEks, !Condition WithRecordChecks]
  WithAlarmTopicArn: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  WithAlarms: !Or [!Condition WithAlarmTopicArn, !Not [!Equals [!Ref AlarmTopicName, ""]]]
  WithDriftAlarm: !And [!Condition WithAlarms, !Or [!Condition WithDriftCheck, !Condition WithRecordChecks]]
  WithIamWriters: !Or [!Condition WithRegistry, !Condition WithIam]
  WithBoundary: !Not [!Equals [!Ref PermissionsBoundaryName, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 256
    Timeout: 900
    Environment:
      Variables:
        # Declared because sam local invoke passes on no variable that is not.
        AWS_ENDPOINT_URL: ""
        # Spares a cold start the collections that a small heap would cause.
        GOGC: "400"

Resources:
  # The responder answers FAILED for a request that Lambda has given up on. It is
  # never in a VPC, so it can reach the reply URL when the others cannot.
  ResponderFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
      BuildProperties: {TrimGoPath: true}
    Properties:
      FunctionName: !Sub ${Prefix}-responder
      Description: Answers CloudFormation when another function could not.
      CodeUri: functions/responder
      Role: !GetAtt ResponderRole.Arn
      LoggingConfig: {LogGroup: !Ref ResponderLogs}
      MemorySize: 128
      Timeout: 90

  ResponderLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${Prefix}-responder
      RetentionInDays: !Ref LogRetentionDays

  ResponderRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${Prefix}-responder-${AWS::Region}
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      Tags: [{Key: "stackhand:provider", Value: !Ref Prefix}]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: responder
          PolicyDocument:
            Version: 2012-10-17
            Statement:
              - Sid: Log
                Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt ResponderLogs.Arn

  # Every event that a function gives up on ends at the responder, a schedule's too.
  FailureAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: WithAlarms
    Properties:
      AlarmDescription: !Sub A function of ${Prefix} failed three times on one event. The logs under /aws/lambda/${Prefix}- say why.
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions: [{Name: FunctionName, Value: !Ref ResponderFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!If [WithAlarmTopicArn, !Ref AlarmTopicArn, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopicName}"]]

  # It holds a record for each resource. Whoever can write one decides what a rollback
  # puts back, so each function can write only its own prefix. It is retained because
  # CloudFormation cannot delete a bucket with anything in it.
  RecordBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Tags: [{Key: "stackhand:provider", Value: !Ref Prefix}]
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      PublicAccessBlockConfiguration: {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:
        Rules: [{Id: tombstones, Status: Enabled, TagFilters: [{Key: stackhand-tombstone, Value: "true"}], ExpirationInDays: 1}]

  RecordBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref RecordBucket
      PolicyDocument:
        Version: 2012-10-17
        Statement:
          - Sid: OnlyOverTls
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt RecordBucket.Arn, !Sub "${RecordBucket.Arn}/*"]
            Condition:
              Bool: {"aws:SecureTransport": "false"}

  RecordBucketName:
    Type: AWS::SSM::Parameter
    Properties:
      Name: !Sub /stackhand/installs/${Prefix}/record-bucket
      Description: Where the stackhand command finds the records of resources.
      Type: String
      Value: !Ref RecordBucket

  # What no function may do to IAM, whatever a template asks of it.
  Guardrails:
    Type: AWS::IAM::Policy
    Condition: WithIamWriters
    Properties:
      PolicyName: guardrails
      Roles:
        - !If [WithRegistry, !Ref RegistryRole, !Ref AWS::NoValue]
        - !If [WithIam, !Ref IamRole, !Ref AWS::NoValue]
      PolicyDocument:
        Version: 2012-10-17
        Statement:
          - Sid: OwnRolesInEveryRegion
            Effect: Deny
            NotAction: ["iam:Get*", "iam:List*"]
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Prefix}-registry-*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Prefix}-iam-*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Prefix}-eks-*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Prefix}-stacksync-*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Prefix}-responder-*
          - Sid: RolesOfOtherInstalls
            Effect: Deny
            NotAction: ["iam:Get*", "iam:List*"]
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
            Condition:
              "Null": {"aws:ResourceTag/stackhand:provider": "false"}
          - !If
            - WithBoundary
            - Sid: TheBoundaryItself
              Effect: Deny
              NotAction: ["iam:Get*", "iam:List*"]
              Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}
            - !Ref AWS::NoValue
          - !If
            - WithBoundary
            - Sid: RolesWithoutTheBoundary
              Effect: Deny
              Action: ["iam:AttachRolePolicy", "iam:CreateRole", "iam:DetachRolePolicy", "iam:PutRolePermissionsBoundary", "iam:UpdateAssumeRolePolicy"]
              Resource: "*"
              Condition:
                StringNotEquals:
                  iam:PermissionsBoundary: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}
            - !Ref AWS::NoValue
          - !If
            - WithBoundary
            - Sid: RemovingTheBoundary
              Effect: Deny
              Action: iam:DeleteRolePermissionsBoundary
              Resource: "*"
            - !Ref AWS::NoValue

  RegistryFunction:
    Type: AWS::Serverless::Function
    Condition: WithRegistry
    DependsOn: Guardrails
    Metadata:
      BuildMethod: go1.x
      BuildProperties: {TrimGoPath: true}
    Properties:
      FunctionName: !Sub ${Prefix}-registry
      Description: Serves Custom::RegisterType.
      CodeUri: functions/registry
      Role: !GetAtt RegistryRole.Arn
      LoggingConfig: {LogGroup: !Ref RegistryLogs}
      Environment:
        Variables:
          RECORD_BUCKET: !Ref RecordBucket
          PERMISSIONS_BOUNDARY: !Ref PermissionsBoundaryName

  RegistryOnFailure:
    Type: AWS::Lambda::EventInvokeConfig
    Condition: WithRegistry
    Properties:
      FunctionName: !Ref RegistryFunction
      Qualifier: $LATEST
      MaximumEventAgeInSeconds: 1800
      DestinationConfig: {OnFailure: {Destination: !GetAtt ResponderFunction.Arn}}

  RegistryLogs:
    Type: AWS::Logs::LogGroup
    Condition: WithRegistry
    Properties:
      LogGroupName: !Sub /aws/lambda/${Prefix}-registry
      RetentionInDays: !Ref LogRetentionDays

  RegistryRole:
    Type: AWS::IAM::Role
    Condition: WithRegistry
    Properties:
      RoleName: !Sub ${Prefix}-registry-${AWS::Region}
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      Tags: [{Key: "stackhand:provider", Value: !Ref Prefix}]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: registry
          PolicyDocument:
            Version: 2012-10-17
            Statement:
              - Sid: Log
                Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt RegistryLogs.Arn
              - Sid: ContinueOrFail
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}-registry
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}-responder
              - Sid: OwnRecords
                Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject", "s3:PutObjectTagging"]
                Resource: !Sub ${RecordBucket.Arn}/registry/*
              - Sid: FindRecords
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt RecordBucket.Arn
              - Sid: StackStatus
                Effect: Allow
                Action: ["cloudformation:DescribeStacks", "cloudformation:ListStackResources"]
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Sid: Types
                Effect: Allow
                Action:
                  - cloudformation:BatchDescribeTypeConfigurations
                  - cloudformation:DeregisterType
                  - cloudformation:DescribeType
                  - cloudformation:DescribeTypeRegistration
                  - cloudformation:ListTypeRegistrations
                  - cloudformation:ListTypeVersions
                  - cloudformation:RegisterType
                  - cloudformation:SetTypeConfiguration
                  - cloudformation:SetTypeDefaultVersion
                Resource: "*"
              # CloudFormation reads a handler package with the caller's rights.
              - Sid: Packages
                Effect: Allow
                Action: ["s3:GetObject", "s3:ListBucket"]
                Resource: "*"
              - Sid: EncryptedPackages
                Effect: Allow
                Action: kms:Decrypt
                Resource: "*"
                Condition:
                  StringLike: {"kms:ViaService": "s3.*"}
              - Sid: Versions
                Effect: Allow
                Action: ["ssm:GetParameter", "ssm:GetParameterHistory", "ssm:PutParameter"]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/cfn-registry/*
              - Sid: ReadIam
                Effect: Allow
                Action: ["iam:GetPolicy", "iam:GetPolicyVersion", "iam:GetRole", "iam:ListAttachedRolePolicies", "iam:ListEntitiesForPolicy", "iam:ListPolicies", "iam:ListPolicyVersions"]
                Resource: "*"
              # Fn::Join takes only a literal separator, hence the wildcards. IAM
              # lets a caller change its own account alone.
              - Sid: Roles
                Effect: Allow
                Action: ["iam:AttachRolePolicy", "iam:CreateRole", "iam:UpdateAssumeRolePolicy", "iam:UpdateRole"]
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:iam::*:role/CloudFormationRegistryResourceLogRole,arn:*:iam::*:role/${Joined}*
                    - Joined: !Join ["*,arn:*:iam::*:role/", !Ref RoleNamePrefixes]
              - Sid: PassItsOwnRoles
                Effect: Allow
                Action: iam:PassRole
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:iam::*:role/CloudFormationRegistryResourceLogRole,arn:*:iam::*:role/${Joined}*
                    - Joined: !Join ["*,arn:*:iam::*:role/", !Ref RoleNamePrefixes]
                Condition:
                  StringLikeIfExists: {"iam:PassedToService": "*cloudformation.amazonaws.com"}
              - !If
                - WithPassableRoles
                - Sid: PassListedRoles
                  Effect: Allow
                  Action: iam:PassRole
                  Resource: !Ref PassableRoleArns
                  Condition:
                    StringLikeIfExists: {"iam:PassedToService": "*cloudformation.amazonaws.com"}
                - !Ref AWS::NoValue
              - Sid: Policies
                Effect: Allow
                Action: ["iam:CreatePolicy", "iam:CreatePolicyVersion", "iam:DeletePolicyVersion"]
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:iam::*:policy/CloudFormationRegistryResourceLogRole,arn:*:iam::*:policy/${Joined}*
                    - Joined: !Join ["*,arn:*:iam::*:policy/", !Ref RoleNamePrefixes]

  IamFunction:
    Type: AWS::Serverless::Function
    Condition: WithIam
    DependsOn: Guardrails
    Metadata:
      BuildMethod: go1.x
      BuildProperties: {TrimGoPath: true}
    Properties:
      FunctionName: !Sub ${Prefix}-iam
      Description: Serves Custom::IamRole, Custom::IamManagedPolicy and Custom::IamPolicyAttachments.
      CodeUri: functions/iam
      Role: !GetAtt IamRole.Arn
      LoggingConfig: {LogGroup: !Ref IamLogs}
      Environment:
        Variables:
          RECORD_BUCKET: !Ref RecordBucket
          PERMISSIONS_BOUNDARY: !Ref PermissionsBoundaryName

  IamOnFailure:
    Type: AWS::Lambda::EventInvokeConfig
    Condition: WithIam
    Properties:
      FunctionName: !Ref IamFunction
      Qualifier: $LATEST
      MaximumEventAgeInSeconds: 1800
      DestinationConfig: {OnFailure: {Destination: !GetAtt ResponderFunction.Arn}}

  IamLogs:
    Type: AWS::Logs::LogGroup
    Condition: WithIam
    Properties:
      LogGroupName: !Sub /aws/lambda/${Prefix}-iam
      RetentionInDays: !Ref LogRetentionDays

  IamRole:
    Type: AWS::IAM::Role
    Condition: WithIam
    Properties:
      RoleName: !Sub ${Prefix}-iam-${AWS::Region}
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      Tags: [{Key: "stackhand:provider", Value: !Ref Prefix}]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: iam
          PolicyDocument:
            Version: 2012-10-17
            Statement:
              - Sid: Log
                Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt IamLogs.Arn
              - Sid: ContinueOrFail
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}-iam
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}-responder
              - Sid: OwnRecords
                Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject", "s3:PutObjectTagging"]
                Resource: !Sub ${RecordBucket.Arn}/iam/*
              - Sid: FindRecords
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt RecordBucket.Arn
              - Sid: StackStatus
                Effect: Allow
                Action: ["cloudformation:DescribeStacks", "cloudformation:ListStackResources"]
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              - Sid: ReadIam
                Effect: Allow
                Action:
                  - iam:GetPolicy
                  - iam:GetPolicyVersion
                  - iam:GetRole
                  - iam:GetRolePolicy
                  - iam:ListAttachedRolePolicies
                  - iam:ListEntitiesForPolicy
                  - iam:ListInstanceProfilesForRole
                  - iam:ListPolicies
                  - iam:ListPolicyVersions
                  - iam:ListRolePolicies
                Resource: "*"
              - Sid: Roles
                Effect: Allow
                Action:
                  - iam:AttachRolePolicy
                  - iam:CreateRole
                  - iam:DeleteRole
                  - iam:DeleteRolePermissionsBoundary
                  - iam:DetachRolePolicy
                  - iam:PutRolePermissionsBoundary
                  - iam:TagRole
                  - iam:UntagRole
                  - iam:UpdateAssumeRolePolicy
                  - iam:UpdateRole
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:iam::*:role/${Joined}*
                    - Joined: !Join ["*,arn:*:iam::*:role/", !Ref RoleNamePrefixes]
              - Sid: Policies
                Effect: Allow
                Action: ["iam:CreatePolicy", "iam:CreatePolicyVersion", "iam:DeletePolicy", "iam:DeletePolicyVersion", "iam:TagPolicy", "iam:UntagPolicy"]
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:iam::*:policy/${Joined}*
                    - Joined: !Join ["*,arn:*:iam::*:policy/", !Ref RoleNamePrefixes]
              - Sid: UndoRecords
                Effect: Allow
                Action: ["ssm:DeleteParameter", "ssm:GetParameter", "ssm:PutParameter"]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/stackhand/undo/*

  EksFunction:
    Type: AWS::Serverless::Function
    Condition: WithEks
    Metadata:
      BuildMethod: go1.x
      BuildProperties: {TrimGoPath: true}
    Properties:
      FunctionName: !Sub ${Prefix}-eks
      Description: Serves Custom::AwsAuthMapping and Custom::AccessEntryMigration.
      CodeUri: functions/eks
      Role: !GetAtt EksRole.Arn
      LoggingConfig: {LogGroup: !Ref EksLogs}
      VpcConfig: !If [WithVpc, {SubnetIds: !Ref VpcSubnetIds, SecurityGroupIds: !Ref VpcSecurityGroupIds}, !Ref AWS::NoValue]
      Environment:
        Variables:
          RECORD_BUCKET: !Ref RecordBucket
          # A soft limit, which keeps GOGC from letting a large aws-auth's garbage pile up.
          GOMEMLIMIT: 40MiB

  EksOnFailure:
    Type: AWS::Lambda::EventInvokeConfig
    Condition: WithEks
    Properties:
      FunctionName: !Ref EksFunction
      Qualifier: $LATEST
      MaximumEventAgeInSeconds: 1800
      DestinationConfig: {OnFailure: {Destination: !GetAtt ResponderFunction.Arn}}

  EksLogs:
    Type: AWS::Logs::LogGroup
    Condition: WithEks
    Properties:
      LogGroupName: !Sub /aws/lambda/${Prefix}-eks
      RetentionInDays: !Ref LogRetentionDays

  EksRole:
    Type: AWS::IAM::Role
    Condition: WithEks
    Properties:
      RoleName: !Sub ${Prefix}-eks-${AWS::Region}
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      Tags: [{Key: "stackhand:provider", Value: !Ref Prefix}]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: !If [WithVpc, [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"], !Ref AWS::NoValue]
      Policies:
        - PolicyName: eks
          PolicyDocument:
            Version: 2012-10-17
            Statement:
              - Sid: Log
                Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt EksLogs.Arn
              - Sid: ContinueOrFail
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}-eks
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}-responder
              - Sid: OwnRecords
                Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject", "s3:PutObjectTagging"]
                Resource: !Sub ${RecordBucket.Arn}/eks/*
              - Sid: FindRecords
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt RecordBucket.Arn
              - Sid: StackStatus
                Effect: Allow
                Action: ["cloudformation:DescribeStacks", "cloudformation:ListStackResources"]
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              # A repair finds deleted stacks with this, which has no resource of its own.
              - Sid: DeletedStacks
                Effect: Allow
                Action: cloudformation:ListStacks
                Resource: "*"
              - Sid: Clusters
                Effect: Allow
                Action:
                  - eks:CreateAccessEntry
                  - eks:DescribeCluster
                  - eks:DescribeUpdate
                  - eks:ListAccessEntries
                  - eks:ListFargateProfiles
                  - eks:ListNodegroups
                  - eks:TagResource
                  - eks:UpdateClusterConfig
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:eks:*:*:cluster/${Joined}
                    - Joined: !Join [",arn:*:eks:*:*:cluster/", !Ref AllowedClusters]
              - Sid: NodeGroups
                Effect: Allow
                Action: eks:DescribeNodegroup
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:eks:*:*:nodegroup/${Joined}/*
                    - Joined: !Join ["/*,arn:*:eks:*:*:nodegroup/", !Ref AllowedClusters]
              - Sid: FargateProfiles
                Effect: Allow
                Action: eks:DescribeFargateProfile
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:eks:*:*:fargateprofile/${Joined}/*
                    - Joined: !Join ["/*,arn:*:eks:*:*:fargateprofile/", !Ref AllowedClusters]
              - Sid: AccessEntries
                Effect: Allow
                Action:
                  - eks:AssociateAccessPolicy
                  - eks:DeleteAccessEntry
                  - eks:DescribeAccessEntry
                  - eks:DisassociateAccessPolicy
                  - eks:ListAssociatedAccessPolicies
                  - eks:TagResource
                  - eks:UntagResource
                  - eks:UpdateAccessEntry
                Resource: !Split
                  - ","
                  - !Sub
                    - arn:*:eks:*:*:access-entry/${Joined}/*
                    - Joined: !Join ["/*,arn:*:eks:*:*:access-entry/", !Ref AllowedClusters]
              - Sid: Principals
                Effect: Allow
                Action: ["iam:ListRoles", "iam:ListUsers"]
                Resource: "*"
              # EKS asks for this before it makes an entry for EC2 nodes.
              - Sid: NodeRoles
                Effect: Allow
                Action: iam:PassRole
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
                Condition:
                  StringEqualsIfExists: {"iam:PassedToService": eks.amazonaws.com}
              - !If
                - WithAssumableRoles
                - Sid: AssumableRoles
                  Effect: Allow
                  Action: sts:AssumeRole
                  Resource: !Ref AssumableRoleArns
                - !Ref AWS::NoValue

  DriftRule:
    Type: AWS::Events::Rule
    Condition: WithDriftCheck
    Properties:
      Description: Has Stackhand check its clusters for drift.
      ScheduleExpression: !Ref DriftSchedule
      Targets:
        - Id: eks
          Arn: !GetAtt EksFunction.Arn
          Input: !Sub
            - '{"Action": "CheckDrift", "ClusterName": ["${Names}"], "Repair": ${RepairDrift}}'
            - Names: !Join ['", "', !Ref DriftClusters]

  DriftAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: WithDriftAlarm
    Properties:
      AlarmDescription: !Sub Something of Stackhand's is not as it was declared. stackhand drift and the logs under /aws/lambda/${Prefix}- say what.
      Namespace: Stackhand
      MetricName: Drifted
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!If [WithAlarmTopicArn, !Ref AlarmTopicArn, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopicName}"]]

  DriftPermission:
    Type: AWS::Lambda::Permission
    Condition: WithDriftCheck
    Properties:
      FunctionName: !Ref EksFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt DriftRule.Arn

  RegistryCheckRule:
    Type: AWS::Events::Rule
    Condition: WithRegistryCheck
    Properties:
      Description: Has the registry function check its records for drift.
      ScheduleExpression: !Ref DriftSchedule
      Targets:
        - Id: registry
          Arn: !GetAtt RegistryFunction.Arn
          Input: !Sub '{"Action": "CheckDrift", "Repair": ${RepairDrift}}'

  RegistryCheckPermission:
    Type: AWS::Lambda::Permission
    Condition: WithRegistryCheck
    Properties:
      FunctionName: !Ref RegistryFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt RegistryCheckRule.Arn

  IamCheckRule:
    Type: AWS::Events::Rule
    Condition: WithIamCheck
    Properties:
      Description: Has the iam function check its records for drift.
      ScheduleExpression: !Ref DriftSchedule
      Targets:
        - Id: iam
          Arn: !GetAtt IamFunction.Arn
          Input: !Sub '{"Action": "CheckDrift", "Repair": ${RepairDrift}}'

  IamCheckPermission:
    Type: AWS::Lambda::Permission
    Condition: WithIamCheck
    Properties:
      FunctionName: !Ref IamFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt IamCheckRule.Arn

  EksCheckRule:
    Type: AWS::Events::Rule
    Condition: WithEksCheck
    Properties:
      Description: Has the eks function check its records for drift.
      ScheduleExpression: !Ref DriftSchedule
      Targets:
        - Id: eks
          Arn: !GetAtt EksFunction.Arn
          Input: !Sub '{"Action": "CheckDrift", "Repair": ${RepairDrift}}'

  EksCheckPermission:
    Type: AWS::Lambda::Permission
    Condition: WithEksCheck
    Properties:
      FunctionName: !Ref EksFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt EksCheckRule.Arn

  # A resource that cannot be read does not fail the invocation, and must not pass for being in step.
  DriftCheckFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: WithDriftAlarm
    Properties:
      AlarmDescription: !Sub A drift check could not read or repair a resource. The logs under /aws/lambda/${Prefix}- say why.
      Namespace: Stackhand
      MetricName: DriftCheckFailed
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!If [WithAlarmTopicArn, !Ref AlarmTopicArn, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopicName}"]]

  StackSyncFunction:
    Type: AWS::Serverless::Function
    Condition: WithStackSync
    Metadata:
      BuildMethod: go1.x
      BuildProperties: {TrimGoPath: true}
    Properties:
      FunctionName: !Sub ${Prefix}-stacksync
      Description: Serves Custom::StackSync.
      CodeUri: functions/stacksync
      Role: !GetAtt StackSyncRole.Arn
      LoggingConfig: {LogGroup: !Ref StackSyncLogs}
      MemorySize: 512
      VpcConfig: !If [WithVpc, {SubnetIds: !Ref VpcSubnetIds, SecurityGroupIds: !Ref VpcSecurityGroupIds}, !Ref AWS::NoValue]
      Environment:
        Variables:
          RECORD_BUCKET: !Ref RecordBucket
          TEMPLATE_BUCKET: !Ref SyncBucket
          SYNC_CONCURRENCY: !Ref SyncConcurrency
          GOMEMLIMIT: 160MiB

  StackSyncOnFailure:
    Type: AWS::Lambda::EventInvokeConfig
    Condition: WithStackSync
    Properties:
      FunctionName: !Ref StackSyncFunction
      Qualifier: $LATEST
      MaximumEventAgeInSeconds: 1800
      DestinationConfig: {OnFailure: {Destination: !GetAtt ResponderFunction.Arn}}

  StackSyncLogs:
    Type: AWS::Logs::LogGroup
    Condition: WithStackSync
    Properties:
      LogGroupName: !Sub /aws/lambda/${Prefix}-stacksync
      RetentionInDays: !Ref LogRetentionDays

  StackSyncRole:
    Type: AWS::IAM::Role
    Condition: WithStackSync
    Properties:
      RoleName: !Sub ${Prefix}-stacksync-${AWS::Region}
      PermissionsBoundary: !If [WithBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundaryName}", !Ref AWS::NoValue]
      Tags: [{Key: "stackhand:provider", Value: !Ref Prefix}]
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: !If [WithVpc, [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"], !Ref AWS::NoValue]
      Policies:
        - PolicyName: stacksync
          PolicyDocument:
            Version: 2012-10-17
            Statement:
              - Sid: Log
                Effect: Allow
                Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt StackSyncLogs.Arn
              - Sid: ContinueOrFail
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}-stacksync
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}-responder
              - Sid: OwnRecords
                Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject", "s3:PutObjectTagging"]
                Resource: !Sub ${RecordBucket.Arn}/stacksync/*
              - Sid: FindRecords
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt RecordBucket.Arn
              - Sid: Stacks
                Effect: Allow
                Action:
                  - cloudformation:DeleteChangeSet
                  - cloudformation:DescribeChangeSet
                  - cloudformation:DescribeEvents
                  - cloudformation:DescribeStackEvents
                  - cloudformation:DescribeStacks
                  - cloudformation:ExecuteChangeSet
                  - cloudformation:GetTemplate
                  - cloudformation:ListStackResources
                  - cloudformation:TagResource
                  - cloudformation:UntagResource
                Resource:
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:changeSet/stackhand-*
              # Without a role of their own, these would use the one that the stack last had.
              - Sid: OnlyWithAPassedRole
                Effect: Allow
                Action: ["cloudformation:ContinueUpdateRollback", "cloudformation:CreateChangeSet", "cloudformation:DeleteStack"]
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
                Condition:
                  "Null": {"cloudformation:RoleArn": "false"}
              - Sid: Transforms
                Effect: Allow
                Action: cloudformation:CreateChangeSet
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:aws:transform/*
              - !If
                - WithPassableRoles
                - Sid: ServiceRoles
                  Effect: Allow
                  Action: iam:PassRole
                  Resource: !Ref PassableRoleArns
                  Condition:
                    StringEquals: {"iam:PassedToService": cloudformation.amazonaws.com}
                - !Ref AWS::NoValue
              - Sid: OwnBucket
                Effect: Allow
                Action: ["s3:DeleteObject", "s3:PutObject"]
                Resource: !Sub ${SyncBucket.Arn}/*
              - Sid: FindState
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt SyncBucket.Arn
              - Sid: Sources
                Effect: Allow
                Action: ["codecommit:GitPull", "ecr:BatchGetImage", "ecr:GetAuthorizationToken", "ecr:GetDownloadUrlForLayer", "ecr:ListImages", "s3:GetObject"]
                Resource: "*"
              - !If
                - WithSourceSecrets
                - Sid: SourceSecrets
                  Effect: Allow
                  Action: secretsmanager:GetSecretValue
                  Resource: !Ref SourceSecretArns
                - !Ref AWS::NoValue
              - Sid: Notify
                Effect: Allow
                Action: sns:Publish
                Resource: !Sub arn:${AWS::Partition}:sns:*:*:*
              - Sid: EncryptedSourcesAndTopics
                Effect: Allow
                Action: ["kms:Decrypt", "kms:GenerateDataKey"]
                Resource: "*"
                Condition:
                  StringLike: {"kms:ViaService": ["codecommit.*", "s3.*", "secretsmanager.*", "sns.*"]}

  # It holds each synced stack's state, and templates too large for a request. It is
  # retained because CloudFormation cannot delete a bucket with anything in it.
  SyncBucket:
    Type: AWS::S3::Bucket
    Condition: WithStackSync
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Tags: [{Key: "stackhand:provider", Value: !Ref Prefix}]
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      PublicAccessBlockConfiguration: {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:
        Rules: [{Id: templates, Status: Enabled, Prefix: templates/, ExpirationInDays: 1}]

  SyncBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: WithStackSync
    Properties:
      Bucket: !Ref SyncBucket
      PolicyDocument:
        Version: 2012-10-17
        Statement:
          - Sid: OnlyOverTls
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt SyncBucket.Arn, !Sub "${SyncBucket.Arn}/*"]
            Condition:
              Bool: {"aws:SecureTransport": "false"}

  SyncBucketName:
    Type: AWS::SSM::Parameter
    Condition: WithStackSync
    Properties:
      Name: !Sub /stackhand/installs/${Prefix}/sync-bucket
      Description: Where stackhand status finds the state of synced stacks.
      Type: String
      Value: !Ref SyncBucket

  SyncRule:
    Type: AWS::Events::Rule
    Condition: WithStackSync
    Properties:
      Description: Has Stackhand sync the stacks that are due.
      ScheduleExpression: rate(1 minute)
      Targets:
        - Id: stacksync
          Arn: !GetAtt StackSyncFunction.Arn
          Input: '{"Action": "Sync"}'

  SyncPermission:
    Type: AWS::Lambda::Permission
    Condition: WithStackSync
    Properties:
      FunctionName: !Ref StackSyncFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt SyncRule.Arn

Outputs:
  RegistryServiceToken:
    Condition: WithRegistry
    Description: ServiceToken of Custom::RegisterType.
    Value: !GetAtt RegistryFunction.Arn
    Export: {Name: !Sub "${Prefix}-registry"}
  IamServiceToken:
    Condition: WithIam
    Description: ServiceToken of Custom::IamRole, Custom::IamManagedPolicy and Custom::IamPolicyAttachments.
    Value: !GetAtt IamFunction.Arn
    Export: {Name: !Sub "${Prefix}-iam"}
  EksServiceToken:
    Condition: WithEks
    Description: ServiceToken of Custom::AwsAuthMapping and Custom::AccessEntryMigration.
    Value: !GetAtt EksFunction.Arn
    Export: {Name: !Sub "${Prefix}-eks"}
  StackSyncServiceToken:
    Condition: WithStackSync
    Description: ServiceToken of Custom::StackSync.
    Value: !GetAtt StackSyncFunction.Arn
    Export: {Name: !Sub "${Prefix}-stacksync"}

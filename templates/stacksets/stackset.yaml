AWSTemplateFormatVersion: 2010-09-09
Description: Installs Stackhand in every account of some organizational units, in six Regions.

Parameters:
  TemplateUrl:
    Type: String
    AllowedPattern: https://.+/provider/[0-9a-f]{64}\.yaml
    Description: As make publish printed it. A new one is an upgrade.
  CodeBucketPrefix:
    Type: String
    Description: As make publish printed it.
  OrganizationalUnitIds:
    Type: CommaDelimitedList
    Description: Accounts that join these get Stackhand too.
  Regions:
    Type: CommaDelimitedList
    Default: us-east-1,us-west-2,eu-west-1,eu-central-1,ap-southeast-2,ap-northeast-1
    Description: In the order of deployment. Each needs a code bucket.
  CallAs:
    Type: String
    Default: SELF
    AllowedValues: [SELF, DELEGATED_ADMIN]
    Description: SELF in the management account.
  Prefix:
    Type: String
    Default: stackhand
    Description: Names the stack set too.
  PermissionsBoundaryName:
    Type: String
    MinLength: 1
    Description: A managed policy that every account already has.
  # These are lists to the provider. A stack set passes them on as text.
  RoleNamePrefixes:
    Type: String
    MinLength: 1
    Description: Only roles and policies whose path and name begin with one of these can be changed. Separate them with commas.
  AllowedClusters:
    Type: String
    MinLength: 1
    Description: The clusters that may be acted on, with commas and wildcards.
  AssumableRoleArns:
    Type: String
    Default: ""
    Description: The roles that AssumeRoleArn may name.
  PassableRoleArns:
    Type: String
    Default: ""
    Description: The roles that ServiceRoleArn may name. Write * for the account.
  SourceSecretArns:
    Type: String
    Default: ""
    Description: The secrets that SecretArn may name. Write * for the Region and the account.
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
  CheckDrift:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Check every registered type, role, policy, attachment and mapping for drift on a schedule.
  DriftClusters:
    Type: String
    Default: ""
    Description: The clusters to check for drift on a schedule, with commas. Every account and Region must have each.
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
  AlarmTopicName:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9_-]*"
    Description: A topic that every account has in every Region, for alarms about functions that fail, and about drift.
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]+)?"
    Description: One topic for the alarms of all accounts. It must be in their Region, so this suits a stack set with one Region.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long the functions' logs are kept.

Resources:
  Provider:
    Type: AWS::CloudFormation::StackSet
    Properties:
      StackSetName: !Ref Prefix
      Description: Stackhand, a provider of CloudFormation custom resources.
      TemplateURL: !Ref TemplateUrl
      Capabilities: [CAPABILITY_NAMED_IAM]
      PermissionModel: SERVICE_MANAGED
      CallAs: !Ref CallAs
      # The stacks of an account that leaves still need their provider.
      AutoDeployment: {Enabled: true, RetainStacksOnAccountRemoval: true}
      ManagedExecution: {Active: true}
      # One Region at a time, so that a bad release stops in the first.
      OperationPreferences:
        RegionConcurrencyType: SEQUENTIAL
        RegionOrder: !Ref Regions
        ConcurrencyMode: SOFT_FAILURE_TOLERANCE
        MaxConcurrentCount: 10
        FailureToleranceCount: 0
      StackInstancesGroup:
        - DeploymentTargets: {OrganizationalUnitIds: !Ref OrganizationalUnitIds}
          Regions: !Ref Regions
      Parameters:
        - {ParameterKey: CodeBucketPrefix, ParameterValue: !Ref CodeBucketPrefix}
        - {ParameterKey: Prefix, ParameterValue: !Ref Prefix}
        - {ParameterKey: PermissionsBoundaryName, ParameterValue: !Ref PermissionsBoundaryName}
        - {ParameterKey: RoleNamePrefixes, ParameterValue: !Ref RoleNamePrefixes}
        - {ParameterKey: AllowedClusters, ParameterValue: !Ref AllowedClusters}
        - {ParameterKey: AssumableRoleArns, ParameterValue: !Ref AssumableRoleArns}
        - {ParameterKey: PassableRoleArns, ParameterValue: !Ref PassableRoleArns}
        - {ParameterKey: SourceSecretArns, ParameterValue: !Ref SourceSecretArns}
        - {ParameterKey: EnableRegistry, ParameterValue: !Ref EnableRegistry}
        - {ParameterKey: EnableIam, ParameterValue: !Ref EnableIam}
        - {ParameterKey: EnableEks, ParameterValue: !Ref EnableEks}
        - {ParameterKey: EnableStackSync, ParameterValue: !Ref EnableStackSync}
        - {ParameterKey: CheckDrift, ParameterValue: !Ref CheckDrift}
        - {ParameterKey: DriftClusters, ParameterValue: !Ref DriftClusters}
        - {ParameterKey: DriftSchedule, ParameterValue: !Ref DriftSchedule}
        - {ParameterKey: RepairDrift, ParameterValue: !Ref RepairDrift}
        - {ParameterKey: SyncConcurrency, ParameterValue: !Ref SyncConcurrency}
        - {ParameterKey: AlarmTopicName, ParameterValue: !Ref AlarmTopicName}
        - {ParameterKey: AlarmTopicArn, ParameterValue: !Ref AlarmTopicArn}
        - {ParameterKey: LogRetentionDays, ParameterValue: !Ref LogRetentionDays}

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

AWSTemplateFormatVersion: 2010-09-09
Description: The bucket for Stackhand's code in one Region, which the organization can read.

Parameters:
  CodeBucketPrefix:
    Type: String
    AllowedPattern: "[a-z0-9][a-z0-9-]{0,46}"
    Description: The bucket is named <CodeBucketPrefix>-<Region>.
  OrganizationId:
    Type: String
    AllowedPattern: o-[a-z0-9]{10,32}
    Description: Every principal of this organization may read the code.

Resources:
  # Nothing expires, since a rollback deploys the previous keys again.
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Sub ${CodeBucketPrefix}-${AWS::Region}
      # S3's own keys, because other accounts cannot use the KMS key aws/s3.
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      PublicAccessBlockConfiguration: {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      OwnershipControls: {Rules: [{ObjectOwnership: BucketOwnerEnforced}]}
      VersioningConfiguration: {Status: Enabled}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: 2012-10-17
        Statement:
          # Lambda reads a zip as the role that deploys the function, not as a service.
          - Sid: OrganizationReads
            Effect: Allow
            Principal: "*"
            Action: ["s3:GetObject", "s3:GetObjectVersion"]
            Resource: [!Sub "${Bucket.Arn}/functions/*", !Sub "${Bucket.Arn}/provider/*"]
            Condition:
              StringEquals: {"aws:PrincipalOrgID": !Ref OrganizationId}
          - Sid: OnlyOverTls
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: {"aws:SecureTransport": "false"}

Outputs:
  BucketName:
    Value: !Ref Bucket

Resources:
  Role:
    Type: Custom::IamRole
    Properties:
      ServiceToken: !ImportValue stackhand-iam
      RoleNmae: deployer

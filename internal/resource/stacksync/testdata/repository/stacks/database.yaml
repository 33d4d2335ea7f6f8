Description: The database.

Parameters:
  Domain: {Type: String}
  InstanceClass: {Type: String}

Resources:
  Database:
    Type: AWS::RDS::DBInstance
    Properties:
      Engine: postgres
      AllocatedStorage: "20"
      DBInstanceClass: !Ref InstanceClass
      MasterUsername: app
      ManageMasterUserPassword: true
  HostSetting:
    Type: AWS::SSM::Parameter
    Properties: {Type: String, Value: !Sub "db.${Domain}"}

Outputs:
  Host: {Value: !Sub "db.${Domain}"}

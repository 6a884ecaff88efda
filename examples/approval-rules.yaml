# Two approval rule templates. docs/import.md makes them by hand, imports them, and then applies this.
AWSTemplateFormatVersion: "2010-09-09"
Description: Who must approve pull requests

Parameters:
  ReleaseRuleName:
    Type: String
    Default: releases
    Description: A new name changes the template in place, and keeps its ID.

Resources:
  MainBranch:
    Type: Example::CodeCommit::ApprovalRuleTemplate
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Name: main-branch
      Content:
        Version: "2018-11-08"
        DestinationReferences: [refs/heads/main]
        Statements:
          - Type: Approvers
            NumberOfApprovalsNeeded: 2

  Releases:
    Type: Example::CodeCommit::ApprovalRuleTemplate
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Name: !Ref ReleaseRuleName
      Content:
        Version: "2018-11-08"
        Statements:
          - Type: Approvers
            NumberOfApprovalsNeeded: 1

Outputs:
  ReleaseRuleId:
    Value: !Ref Releases
  ReleaseRuleChanged:
    Value: !GetAtt Releases.LastModifiedDate

  PermissionsBoundary:
    Description: The ARN of a policy that bounds the role, or nothing.
    Type: String
    Default: {{ boundary }}

Conditions:
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]

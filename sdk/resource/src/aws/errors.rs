//! Gives an AWS error its code. The error's name counts first, since many services send everything as a 400.

use std::error::Error as StdError;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::{metadata::ProvideErrorMetadata, operation::BuildError};

use crate::{
    Error, ErrorCode,
    net::{causes, explain},
};

/// Parts of error names, and what they mean. The first match wins.
const NAMES: &[(ErrorCode, &[&str])] = &[
    (
        ErrorCode::Throttling,
        &[
            "Throttl",
            "TooManyRequests",
            "TooManyRequestException",
            "RequestLimitExceeded",
            "ThroughputExceeded",
            "BandwidthLimitExceeded",
            "SlowDown",
            "RateExceeded",
            "RateLimitExceeded",
            "APICallRate",
            "ClientLimitExceeded",
            "ConnectionLimitExceeded",
        ],
    ),
    // What is missing is something that the resource or the caller depends on. The resource may well exist.
    (
        ErrorCode::GeneralServiceException,
        &[
            "KMSNotFound",
            "KmsNotFound",
            "KmsKeyNotFound",
            "EncryptionKeyNotFound",
            "XksKeyNotFound",
            "XksProxyVpcEndpointServiceNotFound",
            "SecretNotFound",
            "IamRoleNotFound",
            "ServiceLinkedRoleNotFound",
            "DefaultRoleNotFound",
            "WAFSubscriptionNotFound",
            "ActorDoesNotExist",
            "AuthorDoesNotExist",
        ],
    ),
    // An earlier call with this token arrived, so what exists is no stranger's. The retry looks for it.
    (ErrorCode::ResourceConflict, &["TokenAlreadyExists", "OperationIdAlreadyExists"]),
    // These would match below, and waiting cures none of them.
    (
        ErrorCode::InvalidRequest,
        &["ConflictResolution", "InvalidConflict", "InvalidMaxConflict", "ConflictsWith", "KMSInvalidSignature"],
    ),
    (
        ErrorCode::InvalidCredentials,
        &[
            "ExpiredToken",
            "InvalidClientTokenId",
            "UnrecognizedClient",
            "InvalidSignature",
            "SignatureDoesNotMatch",
            "InvalidAccessKeyId",
            "AuthFailure",
            "MissingAuthenticationToken",
        ],
    ),
    (ErrorCode::AccessDenied, &["AccessDenied", "Unauthorized", "NotAuthorized", "AuthorizationError", "Forbidden"]),
    (ErrorCode::NetworkFailure, &["RequestTimeout", "OperationTimeout", "StatementTimeout", "KafkaTimeout"]),
    (
        ErrorCode::AlreadyExists,
        &[
            "AlreadyExist",
            "AlreadyOwnedByYou",
            "ResourceExists",
            "NameExists",
            "GroupExists",
            "TopicExists",
            "UsernameExists",
            ".Duplicate",
            "DuplicateResource",
            "DuplicateRecord",
            "DuplicateProvider",
            "DuplicateReportName",
            "DuplicateUserName",
            "DuplicateLoadBalancerName",
            "DuplicateListener",
            "DuplicateTargetGroupName",
            "DuplicateTrustStoreName",
            "DuplicateOrganizationalUnit",
            "DuplicatePolicy",
            "WAFDuplicateItem",
        ],
    ),
    (ErrorCode::NotFound, &["NotFound", "DoesNotExist", "NotExists", "NoSuch", "NonExistent", "NonexistentItem"]),
    (
        ErrorCode::ResourceConflict,
        &[
            "Conflict",
            "ResourceInUse",
            "Concurrent",
            "InProgress",
            "OperationAborted",
            "TooManyUpdates",
            "PriorRequestNotComplete",
            "DeletedRecently",
            "WAFUnavailableEntity",
        ],
    ),
    (ErrorCode::ServiceLimitExceeded, &["Exceeded", "Quota", "TooMany"]),
    (
        ErrorCode::ServiceInternalError,
        &[
            "InternalError",
            "InternalFailure",
            "InternalServ",
            "ServerException",
            "ServiceUnavailable",
            "TemporarilyUnavailable",
        ],
    ),
    (
        ErrorCode::InvalidRequest,
        &["Validation", "Invalid", "Malformed", "Missing", "Required", "BadRequest", "Unsupported"],
    ),
];

impl<E: ProvideErrorMetadata + StdError + 'static> From<SdkError<E, HttpResponse>> for Error {
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        match &error {
            SdkError::ServiceError(answer) => {
                from_answer(answer.raw().status().as_u16(), error.code(), error.message())
            }
            // A load balancer's error has no body that the client can parse.
            SdkError::ResponseError(answer) if !answer.raw().status().is_success() => {
                from_answer(answer.raw().status().as_u16(), None, None)
            }
            SdkError::ConstructionFailure(_) => Self::internal(explain(&error)),
            _ if causes(&error).any(|cause| cause.is::<CredentialsError>()) => Self::new(
                ErrorCode::InvalidCredentials,
                "the request has no credentials for AWS; register the type with an execution role",
            ),
            _ => Self::new(ErrorCode::NetworkFailure, explain(&error)),
        }
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        Self::internal(explain(&error))
    }
}

fn from_answer(status: u16, name: Option<&str>, message: Option<&str>) -> Error {
    let text = match (name, message.filter(|message| !message.is_empty())) {
        (Some(name), Some(message)) => format!("{message} ({name})"),
        (Some(only), None) | (None, Some(only)) => only.to_owned(),
        (None, None) => format!("the service answered with HTTP status {status}"),
    };
    let by_name = NAMES.iter().find(|(_, parts)| parts.iter().any(|part| name.is_some_and(|name| name.contains(part))));
    // Some services give this name to a quota, and others to a rate.
    let is_rate = name == Some("LimitExceededException") && (status == 429 || text.contains("Rate exceeded"));
    match by_name.map(|(code, _)| *code) {
        _ if is_rate => Error::new(ErrorCode::Throttling, text),
        // The client could not parse the answer to a call that worked.
        None if status < 300 => Error::new(ErrorCode::NetworkFailure, format!("cannot read the answer: {text}")),
        // After a 5xx the call may have taken effect, whatever the error is called.
        Some(code) if status < 500 || code == ErrorCode::Throttling => Error::new(code, text),
        // A bare 404 is as likely a wrong endpoint as a missing resource.
        _ => Error::from_status(status, text).not_found_as(ErrorCode::GeneralServiceException),
    }
}

/// Whether `text` has the name of an error that means throttling.
pub(super) fn is_throttling(text: &str) -> bool {
    let throttling = NAMES.iter().filter(|(code, _)| *code == ErrorCode::Throttling);
    throttling.flat_map(|(_, names)| *names).any(|name| text.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_counts_before_the_status() {
        for (status, name, code) in [
            (400, "ThrottlingException", ErrorCode::Throttling),
            (400, "ProvisionedThroughputExceededException", ErrorCode::Throttling),
            (503, "SlowDown", ErrorCode::Throttling),
            (400, "AccessDeniedException", ErrorCode::AccessDenied),
            (400, "ExpiredTokenException", ErrorCode::InvalidCredentials),
            (400, "ApprovalRuleTemplateNameAlreadyExistsException", ErrorCode::AlreadyExists),
            (400, "ApprovalRuleTemplateDoesNotExistException", ErrorCode::NotFound),
            (400, "InvalidVpcID.NotFound", ErrorCode::NotFound),
            (400, "NumberOfRuleTemplatesExceededException", ErrorCode::ServiceLimitExceeded),
            (400, "ConflictException", ErrorCode::ResourceConflict),
            (400, "ApprovalRuleTemplateInUseException", ErrorCode::InvalidRequest),
            (500, "InvalidState", ErrorCode::ServiceInternalError),
            (404, "UnknownOperationException", ErrorCode::GeneralServiceException),
        ] {
            assert_eq!(from_answer(status, Some(name), Some("why")).code(), code, "{name}");
        }
    }

    #[test]
    fn names_that_mislead() {
        for (status, name, code) in [
            (400, "EncryptionKeyNotFoundException", ErrorCode::GeneralServiceException),
            (400, "KMSNotFoundException", ErrorCode::GeneralServiceException),
            (400, "ServiceLinkedRoleNotFoundFault", ErrorCode::GeneralServiceException),
            (404, "DBClusterRoleNotFound", ErrorCode::NotFound),
            (400, "WAFNonexistentItemException", ErrorCode::NotFound),
            (404, "EntityNotExistsException", ErrorCode::NotFound),
            (400, "TokenAlreadyExistsException", ErrorCode::ResourceConflict),
            (400, "DuplicateTargetGroupName", ErrorCode::AlreadyExists),
            (400, "DuplicateTagKeys", ErrorCode::InvalidRequest),
            (400, "InvalidConflictResolutionException", ErrorCode::InvalidRequest),
            (429, "TooManyRequestException", ErrorCode::Throttling),
            (400, "TooManyRequestedAttributes", ErrorCode::ServiceLimitExceeded),
            (400, "RateLimitExceededException", ErrorCode::Throttling),
            (400, "APICallRateForCustomerExceeded", ErrorCode::Throttling),
            (429, "LimitExceededException", ErrorCode::Throttling),
            (400, "LimitExceededException", ErrorCode::ServiceLimitExceeded),
            (400, "DirectConnectServerException", ErrorCode::ServiceInternalError),
            (400, "OperationTimeoutException", ErrorCode::NetworkFailure),
        ] {
            assert_eq!(from_answer(status, Some(name), Some("why")).code(), code, "{name}");
        }
        let rate = from_answer(400, Some("LimitExceededException"), Some("Rate exceeded for stream a"));
        assert_eq!(rate.code(), ErrorCode::Throttling);
    }
}

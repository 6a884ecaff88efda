//! Local stand-ins for the AWS services that the examples call, for real AWS clients to speak to over HTTP.
//!
//! One server routes by `X-Amz-Target`. It plays one account in one region and checks no signature.
//! A request may carry `x-cfn-clock-offset-ms`, a simulated clock's lead over real time. The server's
//! clock never goes back: for a client that is behind the latest time seen, it stands still.
//!
//! | Target prefix | What is there |
//! |---|---|
//! | `CodeCommit_20150413` | Approval rule templates and their associations. Every well-named repository exists |
//! | `SWBExternalService` | SSO admin's account assignments. Every well-named instance, permission set, principal and account exists |
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! use serde_json::json;
//!
//! let server = stand_ins::Server::start().await;
//! let listed = server.call("CodeCommit_20150413.ListApprovalRuleTemplates", json!({})).unwrap();
//! assert_eq!(listed, json!({"approvalRuleTemplateNames": []}));
//! # }
//! ```
//!
//! # SSO admin
//!
//! It creates, deletes and lists assignments (by pair or by principal), and describes and lists the requests of both
//! kinds. Shapes, patterns, errors and pages of 100 follow the API model. These rules are assumptions beyond it:
//!
//! - A request is `IN_PROGRESS`, and has no effect, for 500 ms of simulated time.
//! - Granting twice succeeds. Revoking what is missing ends `FAILED`, with `Assignment not found` in its reason.
//! - A write to an assignment that has a request in flight gets `ConflictException`.
//! - `ThrottlingException` answers calls past 20 a second (a token bucket that holds 20), and a create while 10 are
//!   outstanding.
//!
//! [`Server::call`] is exempt from the delay, the conflicts, the limits and the faults below. It alone reaches these
//! controls, each as `SWBExternalService.<name>`:
//!
//! | Name | Input | Effect or output |
//! |---|---|---|
//! | `DenyPrincipalListing` | `{}`; `{"Denied": false}` undoes it | `ListAccountAssignmentsForPrincipal` gets `AccessDeniedException` |
//! | `FailGrants` | `{"AccountId", "Reason"}`; no `Reason` undoes it | Grants to that account, requested from now on, end `FAILED` with that reason |
//! | `ConflictNextWrites` | `{"Count"}` | That many valid creates and deletes within the rate get `ConflictException` |
//! | `GetAllAssignments` | `{}` | `{"AccountAssignments": [{"InstanceArn", "PrincipalType", "PrincipalId", "AccountId", "PermissionSetArn"}]}`, sorted in that order, in one page |
//! | `GetCounters` | `{}` | `{"Throttled", "MostOutstanding"}`: calls refused by either limit, and the most creates and deletes in flight at once |
//!
//! A state folder keeps assignments and requests, those in flight too. Controls, counters and the bucket start afresh.

mod codecommit;
mod folder;
mod journal;
mod server;
mod service;
mod ssoadmin;

pub use server::Server;
pub use service::Fault;

//! Local stand-ins for the AWS services that the examples call, for real AWS clients to speak to over HTTP.
//!
//! One server routes by `X-Amz-Target`. It plays one account in one region and checks no signature.
//! A request may carry `x-cfn-clock-offset-ms`, a simulated clock's lead over real time.
//!
//! | Target prefix | What is there |
//! |---|---|
//! | `CodeCommit_20150413` | Approval rule templates and their associations. Every well-named repository exists |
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

mod codecommit;
mod folder;
mod server;
mod service;

pub use server::Server;
pub use service::Fault;

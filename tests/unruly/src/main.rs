//! Everything that a handler should not do, chosen by the model.

use std::time::Duration;

use cfn_resource::prelude::*;

#[derive(Debug, Serialize, Deserialize, JsonSchema, Model)]
#[serde(rename_all = "PascalCase")]
#[cfn(type_name = "Example::Test::Unruly")]
struct Unruly {
    #[cfn(primary_id, read_only)]
    id: Option<String>,
    mischief: Mischief,
    #[cfn(write_only)]
    password: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, Model)]
enum Mischief {
    Panic,
    Hang,
    Block,
    Blab,
    Flood,
    Rant,
    CallAws,
}

struct Handlers;

impl Resource for Handlers {
    type Model = Unruly;
    type Context = ();
    type Callback = ();

    async fn read(&self, _: &ReadCx<Self>, _: &UnrulyKey) -> Result<Option<Unruly>> {
        std::future::pending().await
    }

    async fn create(&self, cx: &mut Cx<Self>, want: &Unruly) -> Result<Progress<Self>> {
        if matches!(want.mischief, Mischief::CallAws) {
            aws_sdk_codecommit::Client::new(cx.aws()).list_approval_rule_templates().send().await?;
        }
        cx.created(UnrulyKey { id: "made".into() });
        match want.mischief {
            Mischief::Panic => panic!("cannot handle {want:?}"),
            Mischief::Hang => std::future::pending().await,
            Mischief::Block => std::thread::sleep(Duration::from_secs(3600)),
            Mischief::Blab => {
                tracing::info!(?want, "logged");
                println!("printed {}", serde_json::to_string_pretty(want)?);
                eprintln!("{}", "more than a pipe holds\n".repeat(5000));
                print!("unfinished {}", want.password.as_deref().unwrap_or_default());
            }
            Mischief::Flood => {
                tracing::info!("{}", "é".repeat(2_000_000));
                (0..15_000).for_each(|line| tracing::info!(line));
            }
            Mischief::Rant => return Err(Error::invalid("\u{1}".repeat(2000))),
            Mischief::CallAws => {}
        }
        Err(Error::invalid(format!("refused {want:?}")))
    }

    async fn delete(&self, _: &mut Cx<Self>, _: &Unruly) -> Result<Progress<Self>> {
        Ok(Progress::Done)
    }
}

fn main() -> ExitCode {
    cfn_resource::run(Handlers)
}

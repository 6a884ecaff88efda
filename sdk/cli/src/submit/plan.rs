//! What a submission consists of, and the order in which a region gets it.

use std::path::Path;

use anyhow::{Result, ensure};
use cfn_resource_schema::{DEFAULT_TABLE, Schema, TABLE_SETTING};
use cfn_resource_testkit::{ContextKind, Misuse};

use super::{
    SubmitArgs,
    configuration::Configuration,
    templates::{Choices, Template, Templates, log_group},
};
use crate::{
    aws::{
        Session,
        stacks::{Stacks, output_of, parameter_of},
        upload::Object,
    },
    output,
    package::Bundle,
    registry::{Registration, Registry},
};

pub struct Plan<'a> {
    args: &'a SubmitArgs,
    schema: &'a Schema,
    configuration: Option<&'a Configuration>,
    zip: Object<'a>,
    bucket: Template,
    /// For a type with a context.
    table: Option<Template>,
    target: Target,
}

enum Target {
    /// The roles have a stack each, so that `--role-arn` never deletes one that an older version runs under.
    Registry {
        logs: Template,
        role: Option<Template>,
    },
    Function(Template),
}

impl<'a> Plan<'a> {
    pub fn new(args: &'a SubmitArgs, bundle: &'a Bundle, configuration: Option<&'a Configuration>) -> Result<Self> {
        let schema = &bundle.handler.schema;
        ensure!(
            bundle.handler.serves_custom_resources || !args.custom_resource,
            Misuse("this handler cannot serve custom resources; add the feature `custom-resource` to cfn-resource in its Cargo.toml".into())
        );
        let bytes = if args.custom_resource { &bundle.function_zip } else { &bundle.registry_zip };
        let zip = Object::new(schema, bytes, "zip");
        let choices = Choices {
            // A real run passes these as parameters, so that leaving an option out later changes no template.
            boundary: args.permissions_boundary.as_deref().filter(|_| args.dry_run),
            table: configuration.map(Configuration::table).filter(|_| args.dry_run),
            role_arn: args.role_arn.as_deref(),
            code_key: &zip.key,
        };
        let templates = Templates::new(&bundle.handler, &choices)?;
        let table = (bundle.handler.context != ContextKind::None).then(|| templates.table()).transpose()?;
        let target = if args.custom_resource {
            Target::Function(templates.function()?)
        } else {
            let role = args.role_arn.is_none().then(|| templates.role()).transpose()?;
            Target::Registry { logs: templates.logs()?, role }
        };
        Ok(Self { args, schema, configuration, zip, bucket: templates.bucket()?, table, target })
    }

    /// Writes each template under its stack's name, then the zip, and prints their paths.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let templates = self.templates(self.chosen_table().unwrap_or(DEFAULT_TABLE));
        let files = templates.map(|it| (format!("{}.yaml", it.stack), it.body.as_bytes()));
        for (name, content) in files.chain([(format!("{}.zip", self.schema.file_stem()), self.zip.bytes)]) {
            let path = folder.join(name);
            output::save(&path, content)?;
            output::result(path.display())?;
        }
        if self.configuration.is_some() {
            output::status("Note", "the configuration is in none of these files; your pipeline must set it");
        }
        Ok(())
    }

    /// Finds what would stop the submission, and changes nothing.
    pub async fn check(&self, session: &Session) -> Result<()> {
        let stacks = Stacks::new(session);
        let deployed = self.deployed_table(&stacks).await?;
        let table = self.chosen_table().or(deployed.as_deref()).unwrap_or(DEFAULT_TABLE);
        for template in self.templates(table) {
            stacks.own(template).await?;
        }
        if let Some(deployed) = deployed.as_deref().filter(|deployed| *deployed != table) {
            ensure!(
                self.args.switch_table,
                "the type keeps its records in the table {deployed}, and under this configuration it would look in \
                 {table}; set {TABLE_SETTING} to {deployed}, or pass --switch-table"
            );
        }
        if let Target::Registry { .. } = self.target {
            let registry = Registry::new(session, self.schema.type_name());
            registry.check_against_default(self.schema.document(), self.args.allow_breaking).await?;
        }
        Ok(())
    }

    /// Gives the version's ARN, or the `ServiceToken`. Every step is safe to repeat.
    pub async fn carry_out(&self, session: &Session) -> Result<String> {
        let (name, Session { account, region, .. }) = (self.schema.type_name(), session);
        output::status("Submitting", format!("{name} to account {account} in {region}"));
        let stacks = Stacks::new(session);
        let deployed = self.deployed_table(&stacks).await?;
        let table = self.chosen_table().or(deployed.as_deref()).unwrap_or(DEFAULT_TABLE);
        match self.table_template(table) {
            Some(template) => stacks.share_retained(template).await?,
            None if self.table.is_some() => output::status("Using", format!("your table {table}, which must exist")),
            None => {}
        }
        let bucket = match &self.args.bucket {
            Some(bucket) => bucket.clone(),
            None => output_of(&stacks.share(&self.bucket).await?, "BucketName")?,
        };
        let package_url = self.zip.upload(session, &bucket).await?;

        let boundary = ("PermissionsBoundary", self.args.permissions_boundary.as_deref());
        let mut parameters = Vec::from_iter(self.table.is_some().then_some((TABLE_SETTING, Some(table))));
        parameters.extend(self.args.role_arn.is_none().then_some(boundary));
        match &self.target {
            Target::Function(function) => {
                let configuration = self.configuration.map(|it| it.0.to_string());
                parameters.push(("CodeBucket", Some(&bucket)));
                parameters.push(("CodeKey", Some(&self.zip.key)));
                parameters.push(("Configuration", configuration.as_deref()));
                output_of(&stacks.deploy(function, &parameters).await?, "ServiceToken")
            }
            Target::Registry { logs, role } => {
                let log_role_arn = output_of(&stacks.deploy(logs, &[boundary]).await?, "RoleArn")?;
                let execution_role_arn = match role {
                    Some(role) => Some(output_of(&stacks.deploy(role, &parameters).await?, "RoleArn")?),
                    None => self.args.role_arn.clone(),
                };
                let (package_sha256, log_group) = (self.zip.sha256.clone(), log_group(self.schema));
                let registration =
                    Registration { package_url, package_sha256, execution_role_arn, log_role_arn, log_group };
                self.register(session, registration).await
            }
        }
    }

    async fn register(&self, session: &Session, registration: Registration) -> Result<String> {
        let registry = Registry::new(session, self.schema.type_name());
        let registered = registry.register(registration).await?;
        let verb = if registered.is_new { "Registered" } else { "Unchanged" };
        output::status(verb, format!("version {} of {}", registered.version, self.schema.type_name()));
        // First, because the registry checks a configuration against the default version.
        if self.args.set_default {
            registry.set_default(&registered.version).await?;
        } else if registry.versions().await?.iter().any(|it| it.is_default && it.id != registered.version) {
            output::status("Note", "stacks keep using the default version; pass --set-default to change it");
        }
        if let Some(configuration) = self.configuration {
            registry.configure(&configuration.0).await?;
        }
        Ok(registered.arn)
    }

    /// The stacks that are needed when the contexts are in `table`, in the order of deployment.
    fn templates(&self, table: &str) -> impl Iterator<Item = &Template> {
        let logs = match &self.target {
            Target::Registry { logs, .. } => Some(logs),
            Target::Function(_) => None,
        };
        let bucket = self.args.bucket.is_none().then_some(&self.bucket);
        [self.table_template(table), bucket, logs, self.with_role()].into_iter().flatten()
    }

    /// Any table but the default one is the user's to provide.
    fn table_template(&self, table: &str) -> Option<&Template> {
        self.table.as_ref().filter(|_| table == DEFAULT_TABLE)
    }

    fn with_role(&self) -> Option<&Template> {
        match &self.target {
            Target::Registry { role, .. } => role.as_ref(),
            Target::Function(function) => Some(function),
        }
    }

    fn chosen_table(&self) -> Option<&str> {
        self.configuration.map(Configuration::table)
    }

    /// The table that an earlier submission chose.
    async fn deployed_table(&self, stacks: &Stacks) -> Result<Option<String>> {
        let Some(template) = self.with_role().filter(|_| self.table.is_some()) else { return Ok(None) };
        Ok(stacks.own(template).await?.and_then(|stack| parameter_of(&stack, TABLE_SETTING).map(Into::into)))
    }
}

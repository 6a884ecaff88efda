//! A handler's AWS calls over real TLS, to a loopback server with a CA of its own.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use cfn_resource_schema::Action;
use cfn_resource_testkit::HostOptions;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::{Value, json};
use stand_ins::Server;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::ring, pki_types::PrivateKeyDer},
};

use crate::{
    common::{answer, host_with_variables},
    template::{names, template},
};

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// Puts TLS in front of `server`, with a certificate for `host`. Gives its URL, and a count of connections.
async fn secure(server: &Server, authority: &CertifiedIssuer<'_, KeyPair>, host: &str) -> (String, Arc<AtomicU32>) {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([host.into()]).unwrap().signed_by(&key, authority).unwrap();
    #[allow(deprecated, reason = "the provider that the SDK is built with")]
    let config = ServerConfig::builder_with_provider(ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let acceptor = TlsAcceptor::from(Arc::new(config.with_single_cert(vec![certificate.into()], key).unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let behind = server.url().trim_start_matches("http://").to_owned();
    let connections = Arc::<AtomicU32>::default();
    let count = connections.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            count.fetch_add(1, SeqCst);
            let (handshake, behind) = (acceptor.accept(client), behind.clone());
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(behind).await?).await
            });
        }
    });
    (url, connections)
}

async fn create(url: &str, variable: &str, trusted: &CertifiedIssuer<'_, KeyPair>) -> Value {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("ca.pem");
    // A root of the same name, as when one has been issued anew, must not hide the right one.
    std::fs::write(&file, [authority("Another").pem(), authority("Test").pem(), trusted.pem()].concat()).unwrap();
    let path = if variable == "SSL_CERT_DIR" { dir.path() } else { &file };
    let variables = [("AWS_ENDPOINT_URL_CODECOMMIT", url), (variable, path.to_str().unwrap())];
    let host = host_with_variables("approval-rule-template", &variables, HostOptions::default()).await;
    answer(&host, Action::Create, template(variable, 1)).await
}

#[tokio::test]
async fn a_handler_completes_its_calls_to_a_server_that_a_trusted_ca_vouches_for() {
    let (server, ca) = (Server::start().await, authority("Test"));
    let (url, _) = secure(&server, &ca, "127.0.0.1").await;
    for variable in ["SSL_CERT_DIR", "SSL_CERT_FILE"] {
        let created = create(&url, variable, &ca).await;
        assert_eq!(created["status"], "SUCCESS", "{created}");
    }
    assert_eq!(names(&server), json!(["SSL_CERT_DIR", "SSL_CERT_FILE"]));
}

#[tokio::test]
async fn no_call_reaches_a_server_with_a_wrong_certificate() {
    let (server, ca) = (Server::start().await, authority("Test"));
    let (stranger, forger) = (authority("Stranger"), authority("Test"));
    let cases = [
        (&stranger, "127.0.0.1", "UnknownIssuer"),
        (&forger, "127.0.0.1", "BadSignature"),
        (&ca, "other.test", "not valid for name"),
    ];
    futures_util::future::join_all(cases.map(async |(signer, host, complaint)| {
        let failed = create(&secure(&server, signer, host).await.0, "SSL_CERT_FILE", &ca).await;
        assert_eq!(failed["errorCode"], "NetworkFailure", "{failed}");
        assert!(failed["message"].as_str().unwrap().contains(complaint), "{failed}");
    }))
    .await;
    assert_eq!(names(&server), json!([]));
}

#[tokio::test]
async fn one_connection_serves_many_invocations_and_trust_in_one_server_passes_to_no_other() {
    let (server, ca, file) = (Server::start().await, authority("Test"), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, ca.pem()).unwrap();
    let (url, connections) = secure(&server, &ca, "127.0.0.1").await;
    let (forged, _) = secure(&server, &authority("Test"), "127.0.0.1").await;
    let variables = [
        ("AWS_ENDPOINT_URL_CODECOMMIT", url.as_str()),
        ("AWS_ENDPOINT_URL_DYNAMODB", &forged),
        ("SSL_CERT_FILE", file.path().to_str().unwrap()),
    ];
    let host = host_with_variables("approval-rule-template", &variables, HostOptions::default()).await;
    for _ in 0..3 {
        assert_eq!(answer(&host, Action::List, json!({})).await["status"], "SUCCESS");
    }
    assert_eq!(connections.load(SeqCst), 1);
    let refused = answer(&host, Action::Read, json!({ "Id": "any" })).await;
    assert!(refused["message"].as_str().unwrap().contains("BadSignature"), "{refused}");
}

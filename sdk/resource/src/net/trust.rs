//! Verifies servers against the system's root certificates, without reading all of them for each cold start.
//!
//! The one root that a server's chain names is tried first. If there is none or it does not do, all roots decide. So
//! exactly those servers pass that would pass with all roots.

use std::{
    env,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use rustls::{
    DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

#[derive(Debug)]
pub(super) struct SystemRoots {
    algorithms: WebPkiSupportedAlgorithms,
    /// Those that earlier chains have named.
    named: Mutex<RootCertStore>,
    all: OnceLock<RootCertStore>,
}

impl SystemRoots {
    pub(super) fn new(algorithms: WebPkiSupportedAlgorithms) -> Arc<Self> {
        Arc::new(Self { algorithms, named: Mutex::new(RootCertStore::empty()), all: OnceLock::new() })
    }

    fn all(&self) -> &RootCertStore {
        self.all.get_or_init(|| store(rustls_native_certs::load_native_certs().certs))
    }
}

fn store(certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    store
}

/// The one file among those that `rustls_native_certs` reads. Other systems keep their roots elsewhere.
fn bundle() -> Option<PathBuf> {
    let is_default = cfg!(target_os = "linux") && env::var_os("SSL_CERT_DIR").is_none();
    env::var_os("SSL_CERT_FILE").map(PathBuf::from).or_else(|| is_default.then(|| openssl_probe::probe().cert_file)?)
}

/// Reads the bundle as far as the first root whose name stands in `chain`.
fn root_named_by(chain: &[&CertificateDer<'_>]) -> Option<RootCertStore> {
    let is_named = |name: &[u8]| chain.iter().any(|link| memchr::memmem::find(link, name).is_some());
    let mut roots = CertificateDer::pem_file_iter(bundle()?).ok()?.map_while(Result::ok).map(|root| store([root]));
    roots.find(|root| root.roots.iter().any(|root| is_named(&root.subject)))
}

impl ServerCertVerifier for SystemRoots {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _stapled_status: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        let verify = |roots: &RootCertStore| {
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all)
        };
        let mut named = self.named.lock().unwrap_or_else(PoisonError::into_inner);
        if verify(&named).is_err() {
            let chain: Vec<_> = intermediates.iter().chain([leaf]).collect();
            match self.all.get().is_none().then(|| root_named_by(&chain)).flatten() {
                Some(root) if verify(&root).is_ok() => named.roots.extend(root.roots),
                _ => verify(self.all())?,
            }
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

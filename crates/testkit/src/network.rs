//! A company's network: a private CA in front of services, and a proxy in front of that.

use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::{RUNTIME, listen};

pub struct PrivateCa {
    pub pem: String,
    acceptor: TlsAcceptor,
}

impl PrivateCa {
    pub fn generate() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority
            .distinguished_name
            .push(DnType::CommonName, "Test CA");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        let versions = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions();
        let config = versions.unwrap().with_no_client_auth().with_single_cert(
            vec![certificate.der().clone()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        );
        Self {
            pem: authority.pem(),
            acceptor: Arc::new(config.unwrap()).into(),
        }
    }

    /// An https address for a service that speaks plain HTTP.
    pub fn front(&self, url: &str) -> String {
        let (listener, port) = listen();
        let address = url.trim_start_matches("http://");
        let (host, path) = address.split_at(address.find('/').unwrap_or(address.len()));
        let (acceptor, behind) = (self.acceptor.clone(), host.to_owned());
        RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (acceptor, behind) = (acceptor.clone(), behind.clone());
                tokio::spawn(async move {
                    copy_bidirectional(
                        &mut acceptor.accept(client).await?,
                        &mut TcpStream::connect(behind).await?,
                    )
                    .await
                });
            }
        });
        format!("https://127.0.0.1:{port}{path}")
    }
}

/// Tunnels to loopback, and nowhere else.
pub struct Proxy {
    pub url: String,
    /// The `CONNECT` request of each tunnel, with its headers.
    pub tunnels: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub fn start() -> Self {
        let (listener, port) = listen();
        let tunnels: Arc<Mutex<Vec<String>>> = Arc::default();
        let seen = Arc::clone(&tunnels);
        RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(tunnel(BufReader::new(client), Arc::clone(&seen)));
            }
        });
        Self {
            url: format!("http://127.0.0.1:{port}"),
            tunnels,
        }
    }
}

async fn tunnel(
    mut client: BufReader<TcpStream>,
    seen: Arc<Mutex<Vec<String>>>,
) -> std::io::Result<()> {
    let mut request = String::new();
    while client.read_line(&mut request).await? > 2 {}
    let port = request
        .strip_prefix("CONNECT 127.0.0.1:")
        .and_then(|rest| rest.split(' ').next()?.parse::<u16>().ok());
    let mut server =
        TcpStream::connect(("127.0.0.1", port.ok_or(std::io::ErrorKind::InvalidInput)?)).await?;
    seen.lock().unwrap().push(request);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

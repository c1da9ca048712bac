//! TLS in front of the sandbox, since some faults show only over `https` and `wss`.

use std::{io, sync::Arc};

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer},
};

use crate::Sandbox;

impl Sandbox {
    /// Returns the `https` address of the same sandbox, and the certificate to trust as PEM.
    pub async fn serve_tls(&self) -> io::Result<(String, String)> {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])
            .map_err(io::Error::other)?;
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key.into())
            .map_err(io::Error::other)?;
        let acceptor = TlsAcceptor::from(Arc::new(config));

        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("https://{}", listener.local_addr()?);
        let plain_address = self.url.replace("http://", "");
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(forward(stream, acceptor.clone(), plain_address.clone()));
            }
        }));
        Ok((url, identity.cert.pem()))
    }
}

async fn forward(
    stream: TcpStream,
    acceptor: TlsAcceptor,
    plain_address: String,
) -> io::Result<()> {
    let mut client = acceptor.accept(stream).await?;
    let mut server = TcpStream::connect(plain_address).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

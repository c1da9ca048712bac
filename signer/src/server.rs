//! The trader's socket and the admin's: who may call, and which request goes where.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    net::{UnixListener, UnixStream},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use venues::solana::Node;

use crate::{
    Refusal, Signer, SignerError,
    decision::SignRequest,
    protocol::{MAX_REQUEST_BYTES, Request, read_line, write_line},
    refusal::forbidden,
};

const ROOT: u32 = 0;
const REQUEST_LIMIT: Duration = Duration::from_secs(5);
const STRANGER_REQUEST_LIMIT: Duration = Duration::from_millis(50);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub struct Sockets {
    pub trader: PathBuf,
    /// Besides the signer's own user.
    pub trader_uids: Vec<u32>,
    /// Only the signer's own user and root may use it.
    pub admin: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum SocketKind {
    Trader,
    Admin,
}

/// The users who may call on each socket.
struct AllowedUids {
    trader: Vec<u32>,
    admin: Vec<u32>,
}

impl AllowedUids {
    fn new(own_uid: u32, trader_uids: &[u32]) -> Self {
        let mut trader = vec![own_uid];
        trader.extend_from_slice(trader_uids);
        Self {
            trader,
            admin: vec![own_uid, ROOT],
        }
    }

    fn allow(&self, socket: SocketKind, uid: u32) -> bool {
        match socket {
            SocketKind::Trader => self.trader.contains(&uid),
            SocketKind::Admin => self.admin.contains(&uid),
        }
    }
}

struct Caller {
    stream: UnixStream,
    socket: SocketKind,
    /// As the kernel tells it.
    uid: u32,
}

struct Server {
    signer: Signer,
    allowed: AllowedUids,
}

struct Listeners {
    trader: UnixListener,
    admin: UnixListener,
}

impl Signer {
    /// Binds both sockets, and returns the future that serves them.
    pub fn serve(self, sockets: Sockets) -> Result<impl Future<Output = ()> + use<>, SignerError> {
        let listeners = Listeners::bind(&sockets)?;
        let own_uid = nix::unistd::geteuid().as_raw();
        let node = self.node.clone();
        let server = Server {
            signer: self,
            allowed: AllowedUids::new(own_uid, &sockets.trader_uids),
        };
        Ok(async move {
            let _probe = AbortOnDropHandle::new(tokio::spawn(probe_node(node)));
            server.run(listeners).await;
        })
    }
}

impl Server {
    async fn run(self, listeners: Listeners) {
        let server = Arc::new(self);
        loop {
            let Ok(caller) = listeners.accept().await else {
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            };
            tokio::spawn(Arc::clone(&server).reply_to(caller));
        }
    }

    async fn reply_to(self: Arc<Self>, mut caller: Caller) {
        let answer = self.answer(&mut caller).await;
        // A caller who has hung up can ask again.
        let _ = write_line(&mut caller.stream, &answer).await;
    }

    async fn answer(&self, caller: &mut Caller) -> Result<Value, Refusal> {
        let uid = caller.uid;
        if !self.allowed.allow(caller.socket, uid) {
            // A stranger's request is read only so that the refusal reaches them.
            read_request(&mut caller.stream, STRANGER_REQUEST_LIMIT).await;
            return Err(forbidden(format!(
                "user {uid} may not use this socket: see the signer's --allow-uid"
            )));
        }
        let Some(request) = read_request(&mut caller.stream, REQUEST_LIMIT).await else {
            return Err(forbidden("the request cannot be read"));
        };
        match request {
            Request::Status => {
                let status = self.signer.status().await;
                Ok(json!(status))
            }
            Request::Check(intents) => {
                self.signer.check(&intents).await?;
                Ok(Value::Null)
            }
            Request::CheckCard(intent) => {
                self.signer.check_card(&intent).await?;
                Ok(Value::Null)
            }
            Request::Sign {
                id,
                intent,
                expires_at,
                transaction,
            } => {
                let request = SignRequest {
                    id,
                    intent,
                    expires_at,
                    transaction,
                };
                let signed = self.signer.sign(&request).await?;
                Ok(json!(signed))
            }
            Request::Approve(intent) => {
                if caller.socket != SocketKind::Admin {
                    return Err(forbidden("an approval comes only through the admin socket"));
                }
                self.signer.approve(intent, uid).await?;
                Ok(Value::Null)
            }
        }
    }
}

async fn read_request(stream: &mut UnixStream, limit: Duration) -> Option<Request> {
    let in_time = timeout(limit, read_line(stream, MAX_REQUEST_BYTES))
        .await
        .ok()?;
    in_time.ok()
}

impl Listeners {
    fn bind(sockets: &Sockets) -> Result<Self, SignerError> {
        let admin = listen(&sockets.admin, 0o600)?;
        // Anyone may connect to the trader's socket. The kernel's word on who they are decides.
        let trader = listen(&sockets.trader, 0o666)?;
        Ok(Self { trader, admin })
    }

    async fn accept(&self) -> io::Result<Caller> {
        let (accepted, socket) = tokio::select! {
            accepted = self.trader.accept() => (accepted, SocketKind::Trader),
            accepted = self.admin.accept() => (accepted, SocketKind::Admin),
        };
        let (stream, _) = accepted?;
        let uid = stream.peer_cred()?.uid();
        Ok(Caller {
            stream,
            socket,
            uid,
        })
    }
}

fn listen(path: &Path, mode: u32) -> Result<UnixListener, SignerError> {
    let failed = |cause: io::Error| SignerError::file(path, cause);
    // The journal's lock has shown that no signer of ours still uses it.
    if let Ok(about) = path.symlink_metadata()
        && about.file_type().is_socket()
    {
        fs::remove_file(path).map_err(failed)?;
    }
    let listener = UnixListener::bind(path).map_err(failed)?;
    fs::set_permissions(path, Permissions::from_mode(mode)).map_err(failed)?;
    Ok(listener)
}

/// Makes a call now and then, so that the status tells of a dead node before a deal needs it.
async fn probe_node(node: Node) {
    loop {
        let has_answered = node.block_height(0).await.is_ok();
        let seconds = if has_answered { 20 } else { 2 };
        sleep(Duration::from_secs(seconds)).await;
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use market::{Address, Intent, Operation, Usdc, time::Timestamp};
    use solana_keypair::{Keypair, write_keypair_file};
    use tempfile::TempDir;
    use venues::solana::Settings;

    use super::*;
    use crate::{Client, MandateSource, RefusalKind, Wallet, verify_journal};

    const INTENT: Intent = Intent {
        operation: Operation::Buy,
        mint: Address([1; 32]),
        party: None,
        price_usdc: Usdc::ZERO,
    };

    /// A signer with a throwaway key, on sockets in a temporary folder.
    struct Running {
        trader: Client,
        admin: Client,
        folder: TempDir,
        /// Stands in for the node, which none of these requests reach.
        _node: TcpListener,
        _server: AbortOnDropHandle<()>,
    }

    impl Running {
        fn start(allowed: AllowedUids) -> Self {
            let folder = TempDir::new().unwrap();
            let key = folder.path().join("key.json");
            write_keypair_file(&Keypair::new_from_array([7; 32]), &key).unwrap();

            let node_port = TcpListener::bind("127.0.0.1:0").unwrap();
            let node_url = format!("http://{}", node_port.local_addr().unwrap());
            let settings = Settings {
                rpc_url: node_url.parse().unwrap(),
                ..Settings::default()
            };
            let node = Node::new(net::http::loopback_client().unwrap(), &settings);

            let wallet = Wallet::read(&key).unwrap();
            let mandate: MandateSource = Box::new(|| Err("there is none".into()));
            let journal = folder.path().join("audit.log");
            let signer = Signer::new(wallet, mandate, node, &journal).unwrap();

            let sockets = Sockets {
                trader: folder.path().join("trader.sock"),
                trader_uids: Vec::new(),
                admin: folder.path().join("admin.sock"),
            };
            let listeners = Listeners::bind(&sockets).unwrap();
            let server = Server { signer, allowed };
            Self {
                trader: Client(sockets.trader),
                admin: Client(sockets.admin),
                folder,
                _node: node_port,
                _server: AbortOnDropHandle::new(tokio::spawn(server.run(listeners))),
            }
        }

        fn audit_entries(&self) -> usize {
            let (entries, ..) = verify_journal(&self.folder.path().join("audit.log")).unwrap();
            entries
        }
    }

    fn own_uid() -> u32 {
        nix::unistd::geteuid().as_raw()
    }

    async fn assert_refuses_every_request(client: &Client) {
        let refusals = [
            client.status().await.unwrap_err(),
            client.check(vec![INTENT]).await.unwrap_err(),
            client.check_card(INTENT).await.unwrap_err(),
            client
                .sign("trade", INTENT, Timestamp::MAX, "")
                .await
                .unwrap_err(),
            client.approve(INTENT).await.unwrap_err(),
        ];
        let expected = format!("user {} may not use this socket", own_uid());
        for refusal in refusals {
            assert_eq!(refusal.kind, RefusalKind::Mandate, "{refusal}");
            assert!(refusal.why.starts_with(&expected), "{refusal}");
        }
    }

    #[tokio::test]
    async fn the_traders_socket_refuses_a_user_who_is_not_allowed_on_it() {
        let running = Running::start(AllowedUids {
            trader: vec![own_uid() + 1],
            admin: vec![own_uid()],
        });
        assert_refuses_every_request(&running.trader).await;
        assert_eq!(running.audit_entries(), 0);

        running.admin.approve(INTENT).await.unwrap();
        assert_eq!(running.audit_entries(), 1);
    }

    #[tokio::test]
    async fn the_admins_socket_refuses_a_user_who_is_not_allowed_on_it() {
        let running = Running::start(AllowedUids {
            trader: vec![own_uid()],
            admin: vec![own_uid() + 1],
        });
        assert_refuses_every_request(&running.admin).await;

        running.trader.status().await.unwrap();
        let refusal = running.trader.approve(INTENT).await.unwrap_err();
        assert_eq!(
            refusal.why,
            "an approval comes only through the admin socket"
        );
        assert_eq!(running.audit_entries(), 0);
    }

    #[test]
    fn a_trader_is_no_admin_and_root_is_no_trader() {
        let signer = 1000;
        let trader = 1001;
        let stranger = 1002;
        let allowed = AllowedUids::new(signer, &[trader]);

        assert!(allowed.allow(SocketKind::Trader, signer));
        assert!(allowed.allow(SocketKind::Trader, trader));
        assert!(!allowed.allow(SocketKind::Trader, ROOT));
        assert!(!allowed.allow(SocketKind::Trader, stranger));

        assert!(allowed.allow(SocketKind::Admin, signer));
        assert!(allowed.allow(SocketKind::Admin, ROOT));
        assert!(!allowed.allow(SocketKind::Admin, trader));
        assert!(!allowed.allow(SocketKind::Admin, stranger));
    }
}

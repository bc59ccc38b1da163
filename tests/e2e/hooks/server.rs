//! A check hook that hands each call to the test, and replies when and how the test says.

use casework_proto::check_command_response::{Accept, Reject, Verdict};
use casework_proto::check_hook_service_server::{CheckHookService, CheckHookServiceServer};
use casework_proto::{CheckCommandRequest, CheckCommandResponse, FieldError};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::TcpListenerStream;
use tonic::{Request, Response, Status};

pub struct Hook {
    pub url: String,
    calls: mpsc::UnboundedReceiver<Heard>,
}

/// A call that waits for its reply.
pub struct Heard {
    pub call: CheckCommandRequest,
    pub authorization: Option<String>,
    reply: oneshot::Sender<Reply>,
}

pub type Reply = Result<Option<Verdict>, Status>;

struct Relay(mpsc::UnboundedSender<Heard>);

pub fn accept() -> Reply {
    Ok(Some(Verdict::Accept(Accept {})))
}

pub fn reject(fields: &[&str]) -> Reply {
    let error = |field: &&str| FieldError {
        loc: vec![field.to_string()],
        r#type: "ledger".into(),
        msg: "Not in the ledger".into(),
    };
    Ok(Some(Verdict::Reject(Reject { errors: fields.iter().map(error).collect() })))
}

impl Hook {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, (relay, calls)) = (format!("http://{}", listener.local_addr().unwrap()), mpsc::unbounded_channel());
        let service = CheckHookServiceServer::new(Relay(relay));
        tokio::spawn(
            tonic::transport::Server::builder().serve_with_incoming(service, TcpListenerStream::new(listener)),
        );
        Self { url, calls }
    }

    /// Its entry for the `--hooks` file. The timeout is one that no passing test reaches.
    pub fn entry(&self, more: &str) -> String {
        format!("[[hook]]\nname = 'ledger'\nurl = '{}'\ntimeout = '30s'\n{more}\n", self.url)
    }

    pub fn has_heard_nothing(&self) -> bool {
        self.calls.is_empty()
    }

    /// Gives a command, and runs `meanwhile` while the hook holds its first call. Later calls are accepted.
    pub async fn during<T: std::fmt::Debug>(
        &mut self,
        command: impl Future<Output = T>,
        meanwhile: impl AsyncFnOnce(&Heard) -> Reply,
    ) -> T {
        let mut command = std::pin::pin!(command);
        let heard = tokio::select! {
            heard = self.calls.recv() => heard.unwrap(),
            result = &mut command => panic!("the hook never heard the command, which gave {result:?}"),
        };
        let reply = meanwhile(&heard).await;
        heard.reply.send(reply).unwrap();
        loop {
            tokio::select! {
                heard = self.calls.recv() => heard.unwrap().reply.send(accept()).unwrap(),
                result = &mut command => return result,
            }
        }
    }

    /// Accepts a command, which must then succeed, and returns its result and what the hook heard.
    pub async fn accepting<T: std::fmt::Debug>(
        &mut self,
        command: impl Future<Output = Result<T, Status>>,
    ) -> (T, CheckCommandRequest) {
        let mut call = None;
        let note = async |heard: &Heard| {
            call = Some(heard.call.clone());
            accept()
        };
        (self.during(command, note).await.unwrap(), call.unwrap())
    }
}

#[tonic::async_trait]
impl CheckHookService for Relay {
    async fn check_command(
        &self,
        request: Request<CheckCommandRequest>,
    ) -> Result<Response<CheckCommandResponse>, Status> {
        let authorization = request.metadata().get("authorization").map(|value| value.to_str().unwrap().to_owned());
        let (reply, verdict) = oneshot::channel();
        self.0.send(Heard { call: request.into_inner(), authorization, reply }).ok();
        let verdict = verdict.await.map_err(|_| Status::aborted("the test is over"))??;
        Ok(Response::new(CheckCommandResponse { verdict }))
    }
}

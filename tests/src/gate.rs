//! A check hook that holds each command until the test gives its verdict.

use casework_proto::check_command_response::{Accept, Verdict};
use casework_proto::check_hook_service_server::{CheckHookService, CheckHookServiceServer};
use casework_proto::{CheckCommandRequest, CheckCommandResponse};
use tokio::sync::{mpsc, oneshot};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::Setup;
use crate::collector::serve;

pub struct Gate {
    url: String,
    calls: mpsc::UnboundedReceiver<Held>,
}

/// Dropping it makes the hook fail.
pub struct Held {
    pub traceparent: String,
    accept: oneshot::Sender<()>,
}

struct Hook(mpsc::UnboundedSender<Held>);

impl Gate {
    pub fn start() -> Self {
        let (hook, calls) = mpsc::unbounded_channel();
        Self { url: serve(Routes::new(CheckHookServiceServer::new(Hook(hook)))), calls }
    }

    /// Registers the hook for one type of command.
    pub fn guard(&self, setup: Setup, command: &str) -> Setup {
        let hook = format!("[[hook]]\nname = 'gate'\nurl = '{}'\ncommands = ['{command}']\ntimeout = '30s'", self.url);
        Setup { hooks: Some(hook), ..setup }
    }

    pub async fn next(&mut self) -> Held {
        crate::eventually("a command to reach the hook", async || self.calls.try_recv().ok()).await
    }
}

impl Held {
    /// Returns the call's `traceparent`.
    pub fn accept(self) -> String {
        self.accept.send(()).expect("the command still waits");
        self.traceparent
    }
}

#[tonic::async_trait]
impl CheckHookService for Hook {
    async fn check_command(
        &self,
        request: Request<CheckCommandRequest>,
    ) -> Result<Response<CheckCommandResponse>, Status> {
        let traceparent = request.metadata().get("traceparent").and_then(|value| value.to_str().ok());
        let (accept, accepted) = oneshot::channel();
        self.0.send(Held { traceparent: traceparent.unwrap_or_default().into(), accept }).ok();
        // The error repeats the command, as a careless hook's would.
        accepted.await.map_err(|_| Status::internal(format!("{:?}", request.get_ref().command)))?;
        Ok(Response::new(CheckCommandResponse { verdict: Some(Verdict::Accept(Accept {})) }))
    }
}

//! What guards a port: TLS, the service token, and staying local where there is no authentication.

use std::time::Duration;

use casework_service::client::connect;
use casework_tests::graph::{line, task};
use casework_tests::{Client, Process, Setup, Shape, rpcs};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use reqwest::StatusCode;
use serde_json::json;
use tonic::Code;

use crate::{setup, started};

fn split() -> Setup {
    Setup { shape: Shape::Split, ..setup() }
}

async fn start_fails_as_unavailable(executor: &mut Process, client: &Client) -> String {
    executor.restart().await;
    // The first call may still meet the connection to the process's last life.
    casework_tests::eventually("the executor", async || client.call("GetCaller", json!({})).await.ok()).await;
    let status = client.call("StartCase", json!({"workflowId": "w"})).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable);
    status.message().to_owned()
}

#[tokio::test]
async fn every_hop_speaks_tls_and_checks_the_certificate() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    let (folder, mut setup) = (tempfile::tempdir().unwrap(), split());
    for (name, pem) in [("CA", authority.pem()), ("CERT", certificate.pem()), ("KEY", key.serialize_pem())] {
        std::fs::write(folder.path().join(name), pem).unwrap();
        setup = setup.with(&format!("CASEWORK_TLS_{name}"), folder.path().join(name).display());
    }
    let (mut cluster, ca) = (setup.start().await, folder.path().join("CA"));
    assert!(cluster.processes().all(|process| process.url.starts_with("https://")));

    let gateway = cluster.gateway_url().to_owned();
    let id =
        Client::over(connect(&gateway, Some(&ca)).unwrap()).run(&line("w", &[task("t", json!({}))]), json!({})).await;
    cluster.cli_json(&["case", "show", &id, "--tls-ca", ca.to_str().unwrap()]).await.unwrap();
    let root = reqwest::Certificate::from_pem(authority.pem().as_bytes()).unwrap();
    let https = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
    assert_eq!(https.get(format!("{gateway}/v1/cases/{id}")).send().await.unwrap().status(), StatusCode::OK);

    for (fault, url, ca) in [
        ("an unknown authority", gateway.clone(), None),
        ("another name", gateway.replace("127.0.0.1", "localhost"), Some(&*ca)),
        ("plain text", gateway.replace("https", "http"), None),
    ] {
        assert!(Client::over(connect(&url, ca).unwrap()).try_case(&id).await.is_err(), "{fault}");
    }
    let executor = &mut cluster.executors[0];
    executor.environment.retain(|(name, _)| name != "CASEWORK_TLS_CA");
    let client = Client::over(connect(&executor.url, Some(&ca)).unwrap());
    assert!(start_fails_as_unavailable(executor, &client).await.contains("certificate"));
}

#[tokio::test]
async fn the_internal_services_take_only_the_service_token_and_are_not_served_in_public() {
    let mut cluster = split().start().await;
    for (service, process) in [("ProjectorService", &cluster.projectors[0]), ("CheckService", &cluster.checks[0])] {
        let (direct, public) = (Client::new(&process.url), [cluster.client(), Client::new(cluster.gateway_url())]);
        for rpc in rpcs().iter().filter(|rpc| rpc.parent_service().name() == service) {
            let code = async |client: &Client| client.call(rpc.name(), json!({})).await.unwrap_err().code();
            assert_eq!(code(&direct).await, Code::Unauthenticated);
            assert_eq!(code(&direct.with_token("some-other-long-secret")).await, Code::Unauthenticated);
            assert_eq!([code(&public[0]).await, code(&public[1]).await], [Code::Unimplemented; 2]);
        }
    }
    let client = cluster.client();
    client.run(&line("w", &[task("t", json!({}))]), json!({})).await;
    cluster.executors[0].environment.push(("CASEWORK_SERVICE_TOKEN".into(), "some-other-long-secret".into()));
    assert!(start_fails_as_unavailable(&mut cluster.executors[0], &client).await.contains("service token"));
    assert_eq!(cluster.database.count("cases").await, 1);
}

#[tokio::test]
async fn with_no_authentication_no_service_listens_beyond_loopback() {
    let (cluster, _) = started().await;
    let (open, data) = (&*cluster.executors[0].url, cluster.folder().join("unused").display().to_string());
    for (arguments, remedy) in [
        (&["dev", "--data", &data][..], "--auth"),
        (&["serve", "executor", "--data", &data, "--projector", open, "--checks", open], "--auth"),
        (&["serve", "gateway", "--executor", open], "--auth"),
        (&["serve", "projector"], "CASEWORK_SERVICE_TOKEN"),
        (&["serve", "checks"], "CASEWORK_SERVICE_TOKEN"),
    ] {
        let arguments = [arguments, &["--listen", "0.0.0.0:0"]].concat();
        let output = tokio::time::timeout(Duration::from_secs(90), cluster.cli(&arguments)).await.expect("it exits");
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1));
        assert!(said.contains("refusing to listen") && said.contains(remedy) && !said.contains("listening"), "{said}");
    }
}

#[tokio::test]
async fn with_no_authentication_a_foreign_host_or_origin_is_refused() {
    let (cluster, client) = started().await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for (header, value, expected) in [
        ("host", "localhost:1", StatusCode::OK),
        ("origin", "http://127.0.0.1:3000", StatusCode::OK),
        ("host", "rebound.example", StatusCode::FORBIDDEN),
        ("host", "127.0.0.1.rebound.example", StatusCode::FORBIDDEN),
        ("origin", "https://localhost.rebound.example", StatusCode::FORBIDDEN),
        ("origin", "null", StatusCode::FORBIDDEN),
    ] {
        let reply = http.get(format!("{}/v1/cases", cluster.gateway_url())).header(header, value).send().await.unwrap();
        assert_eq!(reply.status(), expected, "{header}: {value}");
    }
    let from_a_page = client.with_header("origin", "https://rebound.example").call("GetCaller", json!({})).await;
    assert_eq!(from_a_page.unwrap_err().code(), Code::PermissionDenied);
}

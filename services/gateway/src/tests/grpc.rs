use casework_proto as pb;

use super::*;

const WEB: (&str, &str) = ("content-type", "application/grpc-web+proto");

#[tokio::test]
async fn every_surface_forwards_the_credentials_and_the_trace_and_no_cookie() {
    let rig = Rig::new().await;
    let sent = [
        ("authorization", "Bearer key"),
        ("casework-as", "ana:finance"),
        ("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"),
    ];
    for (line, declared, body) in [
        ("POST /casework.v1.IdentityService/GetCaller", WEB, framed(&())),
        ("GET /v1/caller", JSON, Bytes::new()),
        ("POST /mcp", JSON, mcp::call("get_caller", "{}").into()),
    ] {
        rig.send(line, &[&sent[..], &[declared, mcp::ACCEPT, ("cookie", "a=b")]].concat(), body).await;
        let (headers, ()) = rig.heard().await;
        assert!(sent.iter().all(|(name, value)| headers[*name] == value), "{line}");
        assert!(!headers.contains_key("cookie") && !headers.contains_key("host"), "{line}");
    }
}

#[tokio::test]
async fn grpc_web_messages_pass_through_unchanged() {
    let reply = framed(&pb::GetCaseResponse { revision: 7, ..Default::default() });
    let rig = Rig::with(Script::Reply(reply.clone()), &[]).await;
    let request = pb::GetCaseRequest { case_id: "c".into(), ..Default::default() };
    let response = rig.send("POST /casework.v1.CaseService/GetCase", &[WEB], framed(&request)).await;
    let sent = bytes(response).await;
    let trailers = sent.strip_prefix(&reply[..]).unwrap();
    assert!(String::from_utf8_lossy(trailers).contains("grpc-status:0"));
    assert_eq!(rig.heard::<pb::GetCaseRequest>().await.1, request);
}

#[tokio::test]
async fn grpc_web_text_reaches_the_executor_decoded() {
    let (rig, text) = (Rig::new().await, ("content-type", "application/grpc-web-text"));
    rig.send("POST /casework.v1.CaseService/GetCase", &[text], "AAAAAAMKAWM=").await;
    assert_eq!(rig.heard::<pb::GetCaseRequest>().await.1.case_id, "c");
}

#[tokio::test]
async fn the_internal_services_are_out_of_reach() {
    let rig = Rig::new().await;
    let internal = [pb::projector_service_server::SERVICE_NAME, pb::check_service_server::SERVICE_NAME];
    for name in internal {
        for method in casework_wire::json::DESCRIPTORS.get_service_by_name(name).unwrap().methods() {
            let response = rig.send(&format!("POST /{name}/{}", method.name()), &[WEB], framed(&())).await;
            assert_eq!(Status::from_header_map(response.headers()).unwrap().code(), tonic::Code::Unimplemented);
        }
    }
    assert!(rig.calls.lock().await.is_empty());
}

#[tokio::test]
async fn only_the_origins_in_the_settings_pass_a_preflight() {
    let flags = ["--cors-origin", "https://App.example.com/"];
    for (flags, origin, allowed) in [
        (&flags[..], "https://app.example.com", true),
        (&flags[..], "https://other.example.com", false),
        (&[][..], "https://app.example.com", false),
    ] {
        let rig = Rig::with(Script::Reply(framed(&())), flags).await;
        for path in ["/v1/cases", "/mcp", "/casework.v1.CaseService/GetCase"] {
            let asked = [("origin", origin), ("access-control-request-method", "POST")];
            let response = rig.send(&format!("OPTIONS {path}"), &asked, "").await;
            assert_eq!(response.headers().contains_key("access-control-allow-origin"), allowed, "{origin} {path}");
        }
    }
}

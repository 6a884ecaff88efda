//! A handler that does as it is told, faults included. The tests build it as a package of its own.
//!
//! `$SCRIPT` is a folder. Line n of its `script` says what to do with event n, as moves between tabs, and the
//! last line repeats. Each event is appended to `events`, and a port that is open while the process lives to
//! `ports`. With `--listen PORT` it is a service that answers each call with the clock offset that it was sent.
//! With `--relay ADDRESS` it asks that server for each event's moves, and keeps no files. A line
//! `relay ADDRESS` asks it for one event's.

use std::{
    collections::HashMap,
    env, fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process, thread,
};

fn main() {
    let arguments: Vec<_> = env::args().collect();
    match arguments.get(1).map(String::as_str) {
        Some("--describe") => print!("{}", read("description")),
        Some("--listen") => serve(&listen(&arguments[2])),
        Some("--relay") => loop {
            handle(|_, event| relay(&arguments[2], event));
        },
        _ => {
            let _alive = listen("0");
            loop {
                handle(from_script);
            }
        }
    }
}

fn from_script(context: &str, event: &str) -> String {
    let (script, seen) = (read("script"), read("events").lines().count());
    append("events", &format!("[{context},{event}]"));
    let line = script.lines().take(seen + 1).last().unwrap();
    line.strip_prefix("relay ").map_or(line.into(), |address| relay(address, event))
}

/// Tells the server which process this is, and whether the store has what the move `hint` puts there.
fn relay(address: &str, event: &str) -> String {
    let has_hint = store("GetItem", "Key").contains("Item");
    send(address, "POST /", "", &format!("[{},{has_hint},{event}]", process::id())).unwrap().1
}

fn store(operation: &str, field: &str) -> String {
    let body = format!(r#"{{"TableName":"cfn-resource-context","{field}":{{"pk":{{"S":"a"}},"sk":{{"S":"a"}}}}}}"#);
    call("app/cfn-resource-context", operation, &body)
}

fn handle(moves: impl Fn(&str, &str) -> String) {
    let runtime = env::var("AWS_LAMBDA_RUNTIME_API").unwrap();
    let (headers, event) = send(&runtime, "GET /2018-06-01/runtime/invocation/next", "", "").unwrap();
    let invocation = format!("POST /2018-06-01/runtime/invocation/{}", headers["lambda-runtime-aws-request-id"]);
    for step in moves(&headers["lambda-runtime-client-context"], &event).split('\t') {
        let (verb, text) = step.split_once(' ').unwrap_or((step, ""));
        match verb {
            "response" | "error" => drop(send(&runtime, &format!("{invocation}/{verb}"), "", text)),
            "say" => println!("{text}"),
            "env" => println!("{text}={}", env::var(text).unwrap_or_default()),
            "call" => println!("{}", call("", "DescribeTimeToLive", "{}")),
            "store" => println!("{}", call("app/cfn-resource-context", "DescribeTimeToLive", text)),
            "hint" => drop(store("PutItem", "Item")),
            "hang" => loop {
                thread::park();
            },
            "exit" => process::exit(3),
            _ => panic!("unknown move {verb}"),
        }
    }
}

fn call(agent: &str, operation: &str, body: &str) -> String {
    let headers = format!(
        "authorization: AWS4-HMAC-SHA256 Credential=KEY/20200101/us-east-1/dynamodb/aws4_request, \
         SignedHeaders=host, Signature=0\r\nx-amz-date: 20200101T000000Z\r\nx-amz-user-agent: {agent}\r\n\
         content-type: application/x-amz-json-1.0\r\nx-amz-target: DynamoDB_20120810.{operation}\r\n"
    );
    let endpoint = env::var("AWS_ENDPOINT_URL").unwrap().replace("http://", "");
    send(&endpoint, "POST /", &headers, body).map_or("no answer".into(), |(_, body)| body)
}

fn serve(listener: &TcpListener) {
    for mut stream in listener.incoming().flatten() {
        let Some((headers, _)) = receive(&stream) else { continue };
        append("calls", &headers["x-amz-target"]);
        let body = format!("offset {}", headers["x-cfn-clock-offset-ms"]);
        write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    }
}

fn listen(port: &str) -> TcpListener {
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    append("ports", &listener.local_addr().unwrap().to_string());
    listener
}

type Message = (HashMap<String, String>, String);

fn send(address: &str, request: &str, headers: &str, body: &str) -> Option<Message> {
    let mut stream = TcpStream::connect(address).ok()?;
    let text =
        format!("{request} HTTP/1.1\r\nhost: {address}\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
    stream.write_all(text.as_bytes()).ok()?;
    receive(&stream)
}

fn receive(stream: &TcpStream) -> Option<Message> {
    let mut reader = BufReader::new(stream);
    let headers: HashMap<_, _> = (reader.by_ref().lines().map_while(Result::ok).skip(1))
        .map_while(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())))
        .collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some((headers, String::from_utf8(body).ok()?))
}

fn path(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("SCRIPT").unwrap()).join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap_or_default()
}

fn append(name: &str, line: &str) {
    let mut file = fs::File::options().create(true).append(true).open(path(name)).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

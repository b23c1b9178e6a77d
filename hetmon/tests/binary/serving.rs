//! `--serve` and `--connect`, on loopback ports that the system picks.

use crate::node::{HETMON, Node, Running, eventually, recorded, signal};
use crate::rows::{DEMO, Row};
use hetmeter::Event;
use hetmeter::recording::Reader;
use rustix::process::Signal;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

const TOKEN: &str = "0123456789abcdef";

struct Server {
    process: Running,
    address: String,
}

impl Server {
    fn start(node: &Node, address: &str, arguments: &[&str]) -> Self {
        let mut command = node.command(HETMON);
        let mut process = Running(
            command.args(["--serve", address]).args(arguments).stderr(Stdio::piped()).spawn().unwrap(),
        );
        let line = BufReader::new(process.0.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address: line.split('/').nth(2).expect(&line).into() }
    }

    fn ask(&self, path: &str, header: &str) -> TcpStream {
        ask(&self.address, path, header).unwrap()
    }

    fn metrics_with(&self, text: &str) -> String {
        eventually(|| {
            let metrics =
                answer(self.ask("/metrics", "")).split_once("\r\n\r\n").unwrap_or_default().1.to_owned();
            if metrics.contains(text) { Ok(metrics) } else { Err(metrics) }
        })
    }
}

fn ask(address: &str, path: &str, header: &str) -> std::io::Result<TcpStream> {
    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(Duration::from_secs(60)))?;
    socket.write_all(format!("GET {path} HTTP/1.0\r\n{header}\r\n").as_bytes())?;
    Ok(socket)
}

fn answer(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

fn events(socket: TcpStream) -> impl Iterator<Item = Event> {
    let mut stream = BufReader::new(socket);
    stream.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
    Reader::new(stream).unwrap().map(Result::unwrap)
}

#[test]
fn promtool_passes_the_metrics_of_a_real_gpu_with_odd_names() {
    let node = Node::new();
    node.write("demo", &DEMO.replace("python3", r#"a\"} 1\n\\"#).replace("train", r#"b\",x=\""#));
    let server = Server::start(&node, "0", &["--replay", "demo", "--speed", "1000"]);
    let metrics = server.metrics_with(r#"hetmon_region_entries_total{region="b\",x=\""} 5"#);
    assert!(metrics.contains(
        r#"hetmon_energy_joules_total{device="gpu0",kind="gpu",estimated="false",counted="true"} 1494"#
    ));
    assert!(metrics.contains(r#"process="a\"} 1\\n\\"}"#), "{metrics}");
    assert!(!metrics.contains(r#"hetmon_power_watts{device="host""#), "absent is not zero");
    node.write("metrics", &metrics);
    let mut promtool = node.command("promtool");
    let checked =
        promtool.args(["check", "metrics"]).stdin(File::open(node.path("metrics")).unwrap()).output();
    assert!(checked.as_ref().expect("promtool is installed").status.success(), "{checked:?}");
}

#[test]
fn prometheus_scrapes_it_with_a_token() {
    let node = Node::new();
    node.write("token", &format!("{TOKEN}\n"));
    let server = Server::start(&node, "0", &["--token-file", "token"]);
    let job = format!(
        "authorization: {{credentials_file: token}}, static_configs: [{{targets: ['{}']}}]",
        server.address
    );
    node.write(
        "prometheus.yml",
        &format!("scrape_configs: [{{job_name: node, scrape_interval: 1s, {job}}}]"),
    );
    let mut command = node.command("prometheus");
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
    ]);
    let _prometheus =
        Running(command.stderr(File::create(node.path("log")).unwrap()).spawn().expect("it is installed"));
    let address = eventually(|| {
        let log = fs::read_to_string(node.path("log")).unwrap();
        let line = log.lines().find(|line| line.contains("Listening on")).ok_or(log.clone())?;
        Ok(line.rsplit_once("address=").unwrap().1.to_owned())
    });
    eventually(|| {
        let query = ask(&address, "/api/v1/query?query=irate(hetmon_energy_joules_total[1m])", "");
        let text = answer(query.map_err(|error| error.to_string())?);
        let json: serde_json::Value =
            serde_json::from_str(text.rsplit('\n').next().unwrap()).unwrap_or_default();
        let watts =
            json["data"]["result"][0]["value"][1].as_str().and_then(|watts| watts.parse::<f64>().ok());
        watts.filter(|watts| (90.0..110.0).contains(watts)).ok_or(text)
    });
}

#[test]
fn only_those_with_the_token_or_a_loopback_name_get_in() {
    let node = Node::new();
    node.write("token", TOKEN);
    let (guarded, open) =
        (Server::start(&node, "0", &["--token-file", "token"]), Server::start(&node, "0", &[]));
    for (server, path, header, status) in [
        (&guarded, "/metrics", String::new(), "401"),
        (&guarded, "/stream", format!("Authorization: Bearer {}\r\n", &TOKEN[1..]), "401"),
        (&guarded, "/metrics", format!("Authorization: bearer {TOKEN}\r\nHost: node1\r\n"), "200"),
        (&open, "/metrics", "Host: localhost:9847\r\n".into(), "200"),
        (&open, "/stream", "Host: rebound.example\r\n".into(), "403"),
        (&open, "/other", String::new(), "404"),
    ] {
        assert_eq!(answer(server.ask(path, &header)).split(' ').nth(1), Some(status), "{path} {header}");
    }
}

#[test]
fn marks_raise_the_pace_of_sampling_and_not_of_serving() {
    let node = Node::new();
    let server = Server::start(&node, "0", &["--marks", "marks", "--record", "run.jsonl"]);
    let mut marks = File::options().append(true).open(node.path("marks")).unwrap();
    let mut served = Vec::new();
    for event in events(server.ask("/stream", "")) {
        if let Event::Energy(reading) = event {
            marks.write_all(b"begin a\nend a\n").unwrap();
            served.push(reading.t_s.0);
        }
        if served.len() == 15 {
            break;
        }
    }
    assert!(served.windows(2).all(|pair| pair[1] - pair[0] >= 0.1), "{served:?}");
    assert!(fs::read_to_string(node.path("run.jsonl")).unwrap().matches("counter_j").count() > 25);
}

#[test]
fn silent_rude_and_surplus_clients_keep_nobody_waiting() {
    let node = Node::new();
    let mut server = Server::start(&node, "0", &["-i0.1", "--record", "run.jsonl"]);
    let mut follower = events(server.ask("/stream", ""));
    let silent: Vec<_> = (0..20).map(|_| TcpStream::connect(&server.address).unwrap()).collect();
    let status = |socket: &TcpStream| BufReader::new(socket).lines().next().unwrap().unwrap();
    let unread: Vec<_> = (1..256)
        .map(|_| server.ask("/stream", ""))
        .inspect(|socket| assert!(status(socket).contains("200")))
        .collect();
    assert!(status(&server.ask("/stream", "")).contains("503"));
    assert!(status(&server.ask("/a b", "")).contains("400"));
    // It hangs up at some point of an endless header.
    let mut endless = TcpStream::connect(&server.address).unwrap();
    endless.write_all(b"GET /").unwrap();
    assert!((0..10_000).any(|_| endless.write_all(&[b'a'; 10_000]).is_err()));

    server.metrics_with("hetmon_power_watts");
    let now = hetmeter::now();
    assert!(follower.any(|event| matches!(event, Event::Energy(reading) if reading.t_s > now)));
    silent.into_iter().for_each(|socket| assert!(!answer(socket).contains("200")));
    drop(unread);
    signal(server.process.0.id(), Signal::TERM);
    assert!(server.process.0.wait().unwrap().success());
    assert!(!recorded(&node.path("run.jsonl")).cut);
}

#[test]
fn a_client_shows_two_nodes_and_goes_on_when_one_comes_back() {
    let node = Node::new();
    node.write("token", TOKEN);
    let arguments = ["-i0.2", "--token-file", "token"];
    let (first, second) = (Server::start(&node, "0", &arguments), Server::start(&node, "0", &arguments));
    let mut command = node.command(HETMON);
    command.args(["-i0.2", "--connect", &first.address, &second.address]).env("HETMON_TOKEN", TOKEN);
    let mut client = Running(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let mut rows =
        csv::Reader::from_reader(client.0.stdout.take().unwrap()).into_deserialize::<Row>().take(3000);
    let mut energy_after = |address: &str, least_s: f64| {
        let is_wanted = |row: &Row| {
            row["node"] == address
                && !row["energy_j"].is_empty()
                && row["unix_s"].parse::<f64>().unwrap() > least_s
        };
        let row = rows.by_ref().map(Result::unwrap).find(is_wanted).unwrap();
        ["energy_j", "elapsed_s"].map(|column| row[column].parse::<f64>().unwrap())
    };
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let address = first.address.clone();
    let [_, before_s] = energy_after(&address, now() + 1.0);
    drop(first);
    energy_after(&second.address, now() + 0.5);
    let _again = Server::start(&node, &address, &arguments);
    let [energy_j, after_s] = energy_after(&address, now() + 0.5);
    assert!(after_s > before_s + 1.0, "the count goes on");
    assert!(
        (80.0..120.0).contains(&(energy_j / after_s)),
        "the counter bridges the outage: {energy_j} in {after_s}"
    );
    signal(client.0.id(), Signal::INT);
    let mut told = String::new();
    client.0.stderr.take().unwrap().read_to_string(&mut told).unwrap();
    assert!(told.contains("trying again"), "{told}");
}

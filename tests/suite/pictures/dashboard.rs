//! What the dashboard's server answers.

use std::io::{Read, Write};
use std::net::TcpStream;

use ndtile::Recorder;

#[test]
fn the_dashboard_answers_only_a_get_for_its_own_host() {
    let recorder = Recorder::new();
    let dashboard = recorder.serve(0).unwrap();
    let url = dashboard.url();
    let port: u16 = url["http://127.0.0.1:".len()..url.len() - 1].parse().unwrap();
    let ask = |request: &str, headers: &str| {
        let (mut stream, mut reply) =
            (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.0\r\n{headers}\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    };
    let own = &*format!("Host: 127.0.0.1:{port}\r\n");
    assert!(ask("GET /", own).contains("default-src 'none'"));
    for (request, headers, status) in [
        ("GET /state", own, "200"),
        ("GET /state", "Host: localhost:9000\r\n", "200"),
        ("GET /state", "Host: 127.0.0.1.foreign.test\r\n", "403"),
        ("GET /state", "", "403"),
        ("POST /state", own, "405"),
        ("GET /other", own, "404"),
    ] {
        assert_eq!(&ask(request, headers)[9..12], status, "{request} {headers}");
    }
    assert!(recorder.serve(port).unwrap_err().cause().starts_with("cannot serve at 127.0.0.1"));
}

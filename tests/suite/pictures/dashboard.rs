//! What the dashboard's server answers.

use std::io::{Read, Write};
use std::net::TcpStream;

use ndtile::Recorder;

#[test]
fn the_dashboard_answers_only_a_get_for_its_own_host() {
    let recorder = Recorder::new();
    let dashboard = recorder.serve(0).unwrap();
    let url = dashboard.url();
    let (port, path) = url["http://127.0.0.1:".len()..].split_once('/').unwrap();
    let port: u16 = port.parse().unwrap();
    assert!(!recorder.serve(0).unwrap().url().ends_with(path));
    let ask = |request: &str, headers: &str| {
        let (mut stream, mut reply) =
            (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        let request = request.replace("PATH/", path);
        write!(stream, "{request} HTTP/1.0\r\n{headers}\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    };
    let own = &*format!("Host: 127.0.0.1:{port}\r\n");
    assert!(ask("GET /PATH/", own).contains("default-src 'none'"));
    for (request, headers, status) in [
        ("GET /PATH/state", own, "200"),
        ("GET /state", own, "404"),
        ("GET /", own, "404"),
        ("GET /PATH/state", "Host: localhost:9000\r\n", "200"),
        ("GET /PATH/state", "Host: 127.0.0.1.foreign.test\r\n", "403"),
        ("GET /PATH/state", "", "403"),
        ("POST /PATH/state", own, "405"),
        ("GET /PATH/other", own, "404"),
    ] {
        assert_eq!(&ask(request, headers)[9..12], status, "{request} {headers}");
    }
    assert!(recorder.serve(port).unwrap_err().cause().starts_with("cannot serve at 127.0.0.1"));
}

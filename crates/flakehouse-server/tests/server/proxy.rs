//! The server under a prefix, behind a real nginx with its default headers.

use std::process::Stdio;

use flakehouse_server::{Config, Mount, Role, Server};
use tempfile::TempDir;
use tokio::process::Child;

use crate::clients::{program, run};
use crate::support::{Answer, FLAKY, Running, config, eventually};

/// nginx in front of a server, which stops when dropped.
pub(crate) struct Proxy {
    /// The dashboard's addresses: over HTTP with the prefix passed on, and over HTTPS with it stripped.
    pub(crate) urls: [String; 2],
    pub(crate) server: Running,
    pub(crate) token: String,
    _nginx: Child,
    _folder: TempDir,
}

impl Proxy {
    pub(crate) async fn start() -> Self {
        let server = Running::start_at(config(), Mount::new("/flakes", None).unwrap()).await;
        server.seed("shop", &[("adds", FLAKY)]).await;
        let token = server.token("leads", Role::Editor, &[]).await;
        server.get("/v1/projects").bearer_auth(&token).ok().await;

        let folder = TempDir::new().unwrap();
        let certificate =
            "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost";
        run(program("openssl").current_dir(&folder).args(certificate.split(' '))).await.unwrap();
        let free = [0; 2].map(|_| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let ([plain, secure], behind) = (free.map(|socket| socket.local_addr().unwrap()), &server.url);
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"));
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
                access_log off; proxy_read_timeout 600; {}
                server {{ listen {plain}; location /flakes/ {{ proxy_pass {behind}; }} }}
                server {{
                    listen {secure} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
                    location /flakes/ {{ proxy_pass {behind}/; }}
                }}
            }}",
            temporary.concat()
        );
        std::fs::write(folder.path().join("nginx.conf"), settings).unwrap();
        let mut nginx = program("nginx");
        // Debian keeps it off a user's PATH.
        nginx.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap())).stdin(Stdio::null());
        let nginx =
            nginx.arg("-p").arg(folder.path()).args(["-e", "stderr", "-c", "nginx.conf"]).spawn().unwrap();
        eventually("nginx listens", async || tokio::net::TcpStream::connect(secure).await.is_ok()).await;
        let urls = [format!("http://{plain}/flakes"), format!("https://{secure}/flakes")];
        Self { urls, server, token, _nginx: nginx, _folder: folder }
    }
}

#[tokio::test]
#[ignore = "needs nginx and openssl"]
async fn links_cookies_and_the_document_keep_the_prefix() {
    let proxy = Proxy::start().await;
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let client = client.danger_accept_invalid_certs(true).build().unwrap();
    for url in &proxy.urls {
        let get = |path: &str| client.get(format!("{url}{path}")).bearer_auth(&proxy.token);
        assert_eq!(get("/").send().await.unwrap().headers()["location"], "/flakes/projects/shop");
        assert_eq!(get("/openapi.json").ok().await["servers"][0]["url"], "/flakes");
        let page = get("/v1/projects/shop/launches?page_size=2").send().await.unwrap();
        assert_eq!(
            page.headers()["link"],
            r#"</flakes/v1/projects/shop/launches?page_size=2&offset=2>; rel="next""#
        );

        let sign_in = |origin: &str, site: &str| {
            let request = client.post(format!("{url}/sign-in")).form(&[("token", &proxy.token)]);
            request.header("origin", origin).header("sec-fetch-site", site).send()
        };
        let answer = sign_in(url.trim_end_matches("/flakes"), "same-origin").await.unwrap();
        let cookie = answer.headers()["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("Path=/flakes;"), "{cookie}");
        assert_eq!(cookie.contains("Secure"), url.starts_with("https"));
        assert_eq!(sign_in("http://example.com", "cross-site").await.unwrap().status(), 403);
    }
}

#[test]
fn a_prefix_is_a_plain_path_that_hides_no_route() {
    assert_eq!(Mount::new("tools/flakes/", None).unwrap().base_path(), "/tools/flakes");
    for wrong in ["/v1", "/a b", "/..", "/a;b", "https://example.com/flakes"] {
        assert!(Mount::new(wrong, None).is_err(), "{wrong}");
    }
}

#[tokio::test]
async fn a_proxy_does_not_open_a_server_that_has_no_tokens() {
    for allow_anonymous in [false, true] {
        let server = Running::start(Config { allow_anonymous, ..config() }).await;
        let (get, status) = (|| server.get("/v1/projects"), if allow_anonymous { 200 } else { 403 });
        for request in [
            get().version(reqwest::Version::HTTP_10),
            get().header("x-forwarded-for", "203.0.113.9"),
            get().header("via", "1.1 gateway"),
            get().header("origin", "https://flakes.example.com"),
            get().header("sec-fetch-site", "same-origin").header("referer", "https://flakes.example.com/"),
        ] {
            assert_eq!(request.send().await.unwrap().status(), status);
        }
        get().header("sec-fetch-site", "cross-site").header("referer", "https://ci.example.com/").ok().await;

        let public = Mount::new("", Some("https://flakes.example.com")).unwrap();
        let second =
            Server::bind_at(server.store.clone(), Config { allow_anonymous, ..config() }, public).await;
        assert_eq!(second.is_ok(), allow_anonymous);
    }
}

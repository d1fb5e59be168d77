//! `mcp`, and the same from `serve`, with the official client.

use std::process::Command;

use crate::support::{Sandbox, finish, says};

const CLIENT: &str = r#"
import asyncio, sys
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

async def talk(server):
    async with Client(server) as client:
        print(*(tool.name for tool in (await client.list_tools()).tools[:4]))
        print((await client.call_tool("case", {"case": "flake"})).content[0].text)

asyncio.run(talk(sys.argv[1] if "://" in sys.argv[1] else stdio_client(StdioServerParameters(command=sys.argv[1], args=["mcp"]))))
"#;

#[test]
#[ignore = "needs the Python package mcp"]
fn the_official_client_reads_a_case_over_either_transport() {
    let sandbox = Sandbox::with_history(&[("flake", "..X...X...X.")]);
    let server = crate::serve::Serving::start(&sandbox, "serve");
    for way in [env!("CARGO_BIN_EXE_flakehouse"), &format!("http://{}/mcp", server.address)] {
        let done = finish(
            Command::new("python3")
                .args(["-c", CLIENT, way])
                .current_dir(sandbox.path(""))
                .env("NO_PROXY", "*"),
        );
        says(done.ok(), &["case launch sql broken_cases", r#""verdict":"flaky""#, "timed out after 11 ms"]);
    }
}

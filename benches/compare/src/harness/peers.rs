//! Starts everything that Doorbuster is compared with, and nginx as a proxy.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use doorbuster_compare::{SALE, SECRET, SKU};
use nix::unistd::{Group, User, getegid, geteuid};

use super::Rig;
use super::contender::Running;
use super::process::{Process, free_address};

const NGINX: &str = "/usr/sbin/nginx";
const LUA_MODULES: &str = "load_module /usr/lib/nginx/modules/ndk_http_module.so;
load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;";

pub fn floor(rig: &Rig, dir: &Path, reply: &[u8], close: bool) -> Result<Running> {
    let file = dir.join("reply");
    fs::write(&file, reply)?;
    let mut floor = rig.peer("floor");
    serve(rig, dir, "floor", floor.arg("--reply").arg(file).args(close.then_some("--close")))
}

pub fn actix(rig: &Rig, dir: &Path, stock: u64) -> Result<Running> {
    serve(rig, dir, "actix", rig.peer("actix-memory").args(["--stock", &stock.to_string()]))
}

pub fn axum_redis(rig: &Rig, dir: &Path, stock: u64) -> Result<Running> {
    let redis = Redis::start(rig, dir)?;
    let mut axum = rig.peer("axum-redis");
    axum.args(["--stock", &stock.to_string(), "--redis-socket"]).arg(&redis.socket);
    Ok(serve(rig, dir, "axum", &mut axum)?.backed_by([redis.process]))
}

pub fn nginx_lua(rig: &Rig, dir: &Path, stock: u64) -> Result<Running> {
    let redis = Redis::start(rig, dir)?;
    let mut connection = connect(&redis.socket)?;
    redis::cmd("SET").arg("stock").arg(stock).exec(&mut connection)?;
    let script = redis::Script::new(include_str!("../../peers/purchase.lua"));
    let script_sha = script.load(&mut connection)?;
    fs::write(dir.join("shop.lua"), include_str!("../../peers/shop.lua"))?;
    let values = [
        ("modules", LUA_MODULES),
        ("secret", SECRET),
        ("sale", SALE),
        ("sku", SKU),
        ("redis", &redis.socket.to_string_lossy()),
        ("script_sha", &script_sha),
    ];
    Ok(nginx(rig, dir, include_str!("../../peers/shop.conf"), &values)?.backed_by([redis.process]))
}

pub fn behind_nginx(rig: &Rig, dir: &Path, upstream: Running) -> Result<Running> {
    let values = [("modules", ""), ("upstream", &upstream.address.to_string())];
    let proxy = nginx(rig, dir, include_str!("../../peers/proxy.conf"), &values)?;
    Ok(proxy.backed_by(upstream.processes))
}

fn serve(rig: &Rig, dir: &Path, name: &'static str, peer: &mut Command) -> Result<Running> {
    let address = free_address()?;
    peer.args(["--listen", &address.to_string(), "--workers", &rig.workers()]);
    Ok(Running::new(address, Process::start(name, peer, dir)?.listening_on(address)?))
}

fn nginx(rig: &Rig, dir: &Path, site: &str, values: &[(&str, &str)]) -> Result<Running> {
    let address: SocketAddr = free_address()?;
    // Under root the workers would become nobody, who cannot reach the Redis socket.
    let user = User::from_uid(geteuid())?.context("this account has no name")?.name;
    let group = Group::from_gid(getegid())?.context("this group has no name")?.name;
    let (account, listen, workers) =
        (format!("{user} {group}"), address.to_string(), rig.workers());
    let common = [("user", &*account), ("listen", &listen), ("workers", &workers)];
    for (file, text) in
        [("nginx.conf", include_str!("../../peers/nginx.conf")), ("site.conf", site)]
    {
        let fill =
            |text: String, &(name, value): &(&str, &str)| text.replace(&format!("@{name}@"), value);
        fs::write(dir.join(file), common.iter().chain(values).fold(text.to_owned(), fill))?;
    }
    let mut nginx = rig.args.server_cores.command(NGINX);
    nginx.arg("-p").arg(dir).args(["-c", "nginx.conf"]);
    Ok(Running::new(address, Process::start("nginx", &mut nginx, dir)?.listening_on(address)?))
}

struct Redis {
    process: Process,
    socket: PathBuf,
}

impl Redis {
    /// Every write is synced before its reply. Snapshots and log rewrites would only slow it down.
    fn start(rig: &Rig, dir: &Path) -> Result<Self> {
        let socket = dir.join("redis.sock");
        let mut redis = rig.database_cores().command("redis-server");
        redis.args(["--port", "0", "--unixsocket"]).arg(&socket).arg("--dir").arg(dir);
        redis.args(["--appendonly", "yes", "--appendfsync", "always"]);
        redis.args(["--save", "", "--auto-aof-rewrite-percentage", "0"]);
        let answers = || connect(&socket).and_then(|mut open| redis::cmd("PING").exec(&mut open));
        let process = Process::start("redis", &mut redis, dir)?.ready_when(|| answers().is_ok())?;
        Ok(Self { process, socket })
    }
}

fn connect(socket: &Path) -> redis::RedisResult<redis::Connection> {
    redis::Client::open(format!("unix://{}", socket.display()))?.get_connection()
}

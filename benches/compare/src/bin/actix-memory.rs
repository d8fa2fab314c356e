//! actix-web with a token check and the sale in memory. Nothing is durable: a restart forgets every
//! order, so this is the most a framework could do if storage were free.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderValue};
use actix_web::web::{self, Bytes, Data};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use clap::Parser;
use dashmap::{DashMap, Entry};
use doorbuster_compare::{PeerArgs, Reply, SALE, TokenCheck, asks_for_one_unit, listen};
use jiff::Timestamp;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Order {
    number: u64,
    created_ms: i64,
}

struct Shop {
    tokens: TokenCheck,
    stock: AtomicU64,
    orders: DashMap<String, Order, foldhash::fast::RandomState>,
}

impl Shop {
    fn purchase(&self, request: &HttpRequest, body: &[u8]) -> Reply {
        let authorization = request.headers().get(header::AUTHORIZATION);
        let Some(user) = authorization.and_then(|value| self.tokens.shopper(value.as_bytes()))
        else {
            return Reply::UNAUTHORIZED;
        };
        if request.match_info().get("sale") != Some(SALE) {
            return Reply::NOT_FOUND;
        }
        if !asks_for_one_unit(body) {
            return Reply::BAD_REQUEST;
        }
        match self.orders.entry(user) {
            Entry::Occupied(held) => {
                Reply::order(200, held.key(), held.get().number, held.get().created_ms)
            }
            Entry::Vacant(place) => {
                let taken = self.stock.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
                let Ok(number) = taken else { return Reply::SOLD_OUT };
                let created_ms = Timestamp::now().as_millisecond();
                let held = place.insert(Order { number, created_ms });
                Reply::order(201, held.key(), number, created_ms)
            }
        }
    }
}

fn respond(reply: Reply) -> HttpResponse {
    HttpResponse::build(StatusCode::from_u16(reply.status).unwrap_or(StatusCode::BAD_GATEWAY))
        .insert_header((header::CONTENT_TYPE, HeaderValue::from_static("application/json")))
        .insert_header((header::CACHE_CONTROL, HeaderValue::from_static("no-store")))
        .body(reply.body)
}

async fn purchase(shop: Data<Shop>, request: HttpRequest, body: Bytes) -> HttpResponse {
    respond(shop.purchase(&request, &body))
}

async fn sale(shop: Data<Shop>) -> HttpResponse {
    respond(Reply::sale(shop.stock.load(Relaxed)))
}

fn main() -> io::Result<()> {
    let args = PeerArgs::parse();
    let shop = Data::new(Shop {
        tokens: TokenCheck::default(),
        stock: AtomicU64::new(args.stock),
        orders: DashMap::default(),
    });
    let app = move || {
        App::new()
            .app_data(shop.clone())
            .route("/v1/sales/{sale}/orders", web::post().to(purchase))
            .route("/v1/sales/{sale}", web::get().to(sale))
    };
    let server = HttpServer::new(app).workers(args.workers).disable_signals();
    let server = server.listen(listen(args.listen)?)?;
    actix_web::rt::System::new().block_on(server.run())
}

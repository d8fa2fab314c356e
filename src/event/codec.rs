//! Events as bytes. docs/journal.md gives the layout.

use super::{Cause, Control, DrawSecret, Event, OrderEvent, OrderRecord, PaymentRecord, State};
use crate::clock::{LATEST, Millis};
use crate::id::OrderId;

const SKIP: u8 = 1;
const ORDER: u8 = 2;
const SALE_DEFINED: u8 = 3;
const SALE_CONTROLLED: u8 = 4;
const STOCK_CHANGED: u8 = 5;
const DRAW_CLOSED: u8 = 6;
const DRAW_SETTLED: u8 = 7;
const SALE_ARCHIVED: u8 = 8;
const BLOCKED: u8 = 9;
const SWITCHED: u8 = 10;

impl<'a> Event<'a> {
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut out = Encoder(out);
        match *self {
            Self::Skip { count } => out.byte(SKIP).u64(count),
            Self::Order(ref event) => out.order(event),
            Self::SaleDefined { at, sale, number, terms, file, draw } => out
                .subject(SALE_DEFINED, at, sale)
                .u32(number)
                .document(terms)
                .optional(file, Encoder::document)
                .optional(draw, |out, draw| out.bytes(&draw.seed).bytes(&draw.salt)),
            Self::SaleControlled { at, sale, control } => {
                out.subject(SALE_CONTROLLED, at, sale).byte(control as u8)
            }
            Self::StockChanged { at, sale, sku, delta, stock, key } => out
                .subject(STOCK_CHANGED, at, sale)
                .text(sku)
                .u64(delta as u64)
                .u64(stock)
                .text(key),
            Self::DrawClosed { at, sale, seed, entries } => {
                out.subject(DRAW_CLOSED, at, sale).bytes(&seed).u32(entries)
            }
            Self::DrawSettled { at, sale } => out.subject(DRAW_SETTLED, at, sale),
            Self::SaleArchived { at, sale, number } => {
                out.subject(SALE_ARCHIVED, at, sale).u32(number)
            }
            Self::Blocked { at, user, blocked } => {
                out.subject(BLOCKED, at, user).byte(blocked.into())
            }
            Self::Switched { at, name, on } => out.subject(SWITCHED, at, name).byte(on.into()),
        };
    }

    /// Takes one event off the front of `bytes`, or returns `None` where there is no valid one.
    pub fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
        let mut input = Decoder(bytes);
        let event = input.event()?;
        *bytes = input.0;
        Some(event)
    }
}

struct Encoder<'a>(&'a mut Vec<u8>);

impl Encoder<'_> {
    fn order(&mut self, event: &OrderEvent<'_>) -> &mut Self {
        let order = &event.order;
        self.bytes(&[ORDER, event.cause as u8, order.state as u8])
            .u32(order.id.sale)
            .u32(order.id.number)
            .u64(order.id.tag)
            .text(order.sale)
            .text(order.sku)
            .text(order.user)
            .u32(order.quantity)
            .time(order.created_at)
            .time(order.updated_at)
            .optional(order.expires_at, Self::time)
            .optional(order.price, Self::u64)
            .optional(order.payment_id, Self::text)
            .optional(event.key_hash, Self::u64)
            .optional(event.payment, |out, payment| {
                out.text(payment.id).bytes(&[payment.accepted.into(), payment.refunded.into()])
            })
    }

    fn subject(&mut self, kind: u8, at: Millis, name: &str) -> &mut Self {
        self.byte(kind).time(at).text(name)
    }

    fn optional<T>(
        &mut self,
        value: Option<T>,
        write: impl FnOnce(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        match value {
            Some(value) => write(self.byte(1), value),
            None => self.byte(0),
        }
    }

    /// Callers refuse longer text before it gets here.
    fn text(&mut self, text: &str) -> &mut Self {
        debug_assert!(text.len() <= 255);
        self.byte(text.len() as u8).bytes(text.as_bytes())
    }

    fn document(&mut self, text: &str) -> &mut Self {
        self.u32(text.len() as u32).bytes(text.as_bytes())
    }

    fn time(&mut self, at: Millis) -> &mut Self {
        self.bytes(&at.min(LATEST).to_le_bytes()[..6])
    }

    fn u64(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    fn byte(&mut self, value: u8) -> &mut Self {
        self.0.push(value);
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }
}

struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    fn event(&mut self) -> Option<Event<'a>> {
        let kind = self.byte()?;
        match kind {
            ORDER => return self.order().map(Event::Order),
            SKIP => {
                return self.u64().filter(|&count| count > 0).map(|count| Event::Skip { count });
            }
            _ => {}
        }
        let (at, name) = (self.time()?, self.text()?);
        Some(match kind {
            SALE_DEFINED => Event::SaleDefined {
                at,
                sale: name,
                number: self.u32()?,
                terms: self.document()?,
                file: self.optional(Self::document)?,
                draw: self.optional(|input| {
                    Some(DrawSecret { seed: input.array()?, salt: input.array()? })
                })?,
            },
            SALE_CONTROLLED => {
                let controls = [Control::Pause, Control::Resume, Control::Close];
                let control = *controls.get(usize::from(self.byte()?))?;
                Event::SaleControlled { at, sale: name, control }
            }
            STOCK_CHANGED => Event::StockChanged {
                at,
                sale: name,
                sku: self.text()?,
                delta: self.u64()? as i64,
                stock: self.u64()?,
                key: self.text()?,
            },
            DRAW_CLOSED => {
                Event::DrawClosed { at, sale: name, seed: self.array()?, entries: self.u32()? }
            }
            DRAW_SETTLED => Event::DrawSettled { at, sale: name },
            SALE_ARCHIVED => Event::SaleArchived { at, sale: name, number: self.u32()? },
            BLOCKED => Event::Blocked { at, user: name, blocked: self.flag()? },
            SWITCHED => Event::Switched { at, name, on: self.flag()? },
            _ => return None,
        })
    }

    fn order(&mut self) -> Option<OrderEvent<'a>> {
        let cause = Cause::from_code(self.byte()?)?;
        let order = OrderRecord {
            state: State::from_code(self.byte()?)?,
            id: OrderId { sale: self.u32()?, number: self.u32()?, tag: self.u64()? },
            sale: self.text()?,
            sku: self.text()?,
            user: self.text()?,
            quantity: self.u32()?,
            created_at: self.time()?,
            updated_at: self.time()?,
            expires_at: self.optional(Self::time)?,
            price: self.optional(Self::u64)?,
            payment_id: self.optional(Self::text)?,
        };
        let key_hash = self.optional(Self::u64)?;
        let payment = self.optional(|input| {
            Some(PaymentRecord {
                id: input.text()?,
                accepted: input.flag()?,
                refunded: input.flag()?,
            })
        })?;
        Some(OrderEvent { cause, order, key_hash, payment })
    }

    fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.flag()? { read(self).map(Some) } else { Some(None) }
    }

    fn text(&mut self) -> Option<&'a str> {
        let length = usize::from(self.byte()?);
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    fn document(&mut self) -> Option<&'a str> {
        let length = self.u32()? as usize;
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    fn time(&mut self) -> Option<Millis> {
        let [a, b, c, d, e, f] = self.array()?;
        Some(u64::from_le_bytes([a, b, c, d, e, f, 0, 0])).filter(|&at| at <= LATEST)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn flag(&mut self) -> Option<bool> {
        self.byte().filter(|&byte| byte < 2).map(|byte| byte == 1)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*array)
    }
}

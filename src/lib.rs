//! A flash-sale server that sells exactly the stock and loses no confirmed order.

//! A run's results, and their text, JSON, HdrHistogram and HTML forms.

mod html;
mod judge;
mod model;
mod plots;
mod text;

pub use html::html;
pub use model::{Report, SearchResult, Step};
pub use text::{hgrm, text};

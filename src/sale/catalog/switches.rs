//! The degrade switches, which shed what a drop can do without.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Lookups,
    StockCounts,
    SaleList,
    Page,
}

impl Switch {
    pub const ALL: [Self; 4] = [Self::Lookups, Self::StockCounts, Self::SaleList, Self::Page];

    pub fn name(self) -> &'static str {
        match self {
            Self::Lookups => "lookups",
            Self::StockCounts => "stock_counts",
            Self::SaleList => "sale_list",
            Self::Page => "page",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|switch| switch.name() == name)
    }
}

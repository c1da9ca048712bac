//! Comparable sales: a second yardstick beside the insured value, which is often a month old.

use std::collections::HashSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Sale, Usdc, time};

/// Fewer independent sales than this give no median.
pub const FEWEST_COMPS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comps {
    pub median_usdc: Option<Usdc>,
    pub count: u32,
    #[schemars(with = "Option<time::Rfc3339>")]
    pub newest_at: Option<Timestamp>,
    /// When it was worked out.
    #[schemars(with = "time::Rfc3339")]
    pub as_of: Timestamp,
}

impl Comps {
    /// Each wallet counts in one sale only, its latest, so trading with oneself or a partner moves
    /// the median little.
    pub fn of<'a>(
        newest_first: impl Iterator<Item = (Timestamp, &'a Sale)>,
        as_of: Timestamp,
    ) -> Self {
        let mut counted = HashSet::new();
        let mut prices = Vec::new();
        let mut newest_at = None;
        for (at, sale) in newest_first {
            if sale.seller != sale.buyer
                && !counted.contains(&sale.seller)
                && !counted.contains(&sale.buyer)
            {
                counted.extend([sale.seller, sale.buyer]);
                prices.push(sale.price);
                newest_at = newest_at.or(Some(at));
            }
        }
        prices.sort_unstable();
        let count = prices.len() as u32;
        let median_usdc = if count >= FEWEST_COMPS {
            // Of two middles the lower, which makes a deal look no better than it is.
            Some(prices[(prices.len() - 1) / 2])
        } else {
            None
        };
        Self {
            median_usdc,
            count,
            newest_at,
            as_of,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Address;

    fn median(sales: &[(u8, u8, u64)]) -> (Option<u64>, u32) {
        let wallet = |number| Some(Address([number; 32]));
        let sale = |&(seller, buyer, price): &(u8, u8, u64)| Sale {
            position: 0,
            seller: wallet(seller),
            buyer: wallet(buyer),
            price: Usdc::from_micro(price),
            signature: String::new(),
            by_bid: false,
        };
        let sales: Vec<_> = sales.iter().map(sale).collect();
        let comps = Comps::of(
            sales.iter().map(|sale| (Timestamp::MIN, sale)),
            Timestamp::MIN,
        );
        (comps.median_usdc.map(Usdc::micro), comps.count)
    }

    #[test]
    fn no_wallet_dominates_and_too_few_sales_are_unknown() {
        let washed = [(1, 2, 900), (2, 1, 900), (1, 3, 900), (4, 4, 900)];
        assert_eq!(median(&washed), (None, 1));
        assert_eq!(
            median(&[&washed[..], &[(5, 6, 50), (7, 8, 60)]].concat()),
            (Some(60), 3)
        );
    }
}

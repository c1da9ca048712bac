//! Token Metadata's account, which says what kind of card a token is and which collection vouches
//! for it.

use market::Address;

use super::{
    accounts::{Account, Standard},
    addresses::METADATA,
};

const METADATA_KEY: u8 = 4;
const CREATOR_BYTES: usize = 34;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metadata {
    /// Nothing for a kind of token that the marketplace does not trade.
    pub standard: Option<Standard>,
    /// Anyone can name a collection. This is one whose authority has signed for the card.
    pub verified_collection: Option<Address>,
}

impl Metadata {
    /// Nothing, unless `account` is the metadata of `mint`.
    pub fn decode(account: &Account, mint: Address) -> Option<Self> {
        let mut fields = Fields(&account.data);
        if account.owner != METADATA || fields.byte()? != METADATA_KEY {
            return None;
        }
        let _update_authority = fields.address()?;
        if fields.address()? != mint {
            return None;
        }
        let _name = fields.list(1)?;
        let _symbol = fields.list(1)?;
        let _uri = fields.list(1)?;
        let _royalty = fields.take(2)?;
        if fields.flag()? {
            let _creators = fields.list(CREATOR_BYTES)?;
        }
        let _has_been_sold = fields.flag()?;
        let _is_mutable = fields.flag()?;
        if fields.flag()? {
            let _edition_nonce = fields.byte()?;
        }
        let token_standard = if fields.flag()? {
            Some(fields.byte()?)
        } else {
            None
        };
        let standard = match token_standard {
            // Tokens from before there were standards name none.
            None | Some(0) => Some(Standard::PlainNft),
            Some(4) => Some(Standard::Pnft),
            Some(_) => None,
        };
        let names_a_collection = fields.flag()?;
        let is_verified = names_a_collection && fields.flag()?;
        let verified_collection = if is_verified {
            Some(fields.address()?)
        } else {
            None
        };
        Some(Self {
            standard,
            verified_collection,
        })
    }
}

/// The Borsh fields that are still to be read.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn flag(&mut self) -> Option<bool> {
        match self.byte()? {
            0 => Some(false),
            1 => Some(true),
            _ => None,
        }
    }

    fn address(&mut self) -> Option<Address> {
        self.take(32)?.try_into().ok().map(Address)
    }

    fn list(&mut self, item_bytes: usize) -> Option<&'a [u8]> {
        let count = u32::from_le_bytes(self.take(4)?.try_into().ok()?);
        self.take(usize::try_from(count).ok()?.checked_mul(item_bytes)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINT: Address = Address([1; 32]);
    const COLLECTION: Address = Address([2; 32]);

    fn account(standard: &[u8], is_verified: bool) -> Account {
        let text: &[u8] = &[2, 0, 0, 0, b'a', b'b'];
        let creators = [&[1, 1, 0, 0, 0][..], &[9; CREATOR_BYTES]].concat();
        let head: [&[u8]; _] = [
            &[METADATA_KEY],
            &[8; 32],
            &MINT.0,
            text,
            text,
            text,
            &[200, 0],
            &creators,
            &[0, 1],
        ];
        let tail: [&[u8]; _] = [&[1, 255], standard, &[1, is_verified.into()], &COLLECTION.0];
        Account {
            owner: METADATA,
            lamports: 1,
            data: [head.concat(), tail.concat()].concat(),
        }
    }

    #[test]
    fn only_a_verified_collection_counts() {
        let read = |standard: &[u8], is_verified| {
            Metadata::decode(&account(standard, is_verified), MINT).unwrap()
        };
        let pnft = Metadata {
            standard: Some(Standard::Pnft),
            verified_collection: Some(COLLECTION),
        };
        assert_eq!(read(&[1, 4], true), pnft);
        assert_eq!(
            read(&[1, 0], false),
            Metadata {
                standard: Some(Standard::PlainNft),
                verified_collection: None
            }
        );
        assert_eq!(read(&[0], true).standard, Some(Standard::PlainNft));
        assert_eq!(read(&[1, 2], true).standard, None);
    }

    #[test]
    fn another_mint_another_owner_and_every_cut_are_refused() {
        let whole = account(&[1, 0], true);
        assert_eq!(Metadata::decode(&whole, COLLECTION), None);
        assert_eq!(
            Metadata::decode(
                &Account {
                    owner: MINT,
                    ..whole.clone()
                },
                MINT
            ),
            None
        );
        for length in 0..whole.data.len() {
            let cut = Account {
                data: whole.data[..length].into(),
                ..whole.clone()
            };
            assert_eq!(Metadata::decode(&cut, MINT), None, "{length} bytes");
        }
    }
}

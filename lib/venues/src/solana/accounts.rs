//! The accounts that we read: the marketplace's own, token accounts and Core assets.

use market::{Address, Discard, Fee, Usdc, time::Timestamp};
use solana_account_decoder_client_types::{UiAccount, UiAccountData, UiAccountEncoding};
use solana_pubkey::Pubkey;

use super::addresses::{CORE, CORE_COLLECTION, MARKET, MARKETPLACE, PNFT_COLLECTION, TOKEN};

const LISTING: u64 = 0xda20_3249_2b86_1a3a;
const OFFER: u64 = 0xd758_3c47_aaa2_49e5;
const ESCROW: u64 = 0xf2e9_5526_1a05_8e6d;
const MARKET_STATE: u64 = 0xdbbe_d537_00e3_c69a;
const LISTING_MINT_AT: usize = 40;
const OFFER_MINT_AT: usize = 8;
/// An expiry further than this after an offer's creation is taken as a sign that the bytes mean
/// something else.
const LONGEST_OFFER_SECONDS: i64 = 10 * 366 * 86_400;

#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub owner: Address,
    pub lamports: u64,
    pub data: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standard {
    /// The card is one account, which names its owner.
    Core,
    /// Held in a token account, which only Token Metadata can thaw.
    Pnft,
    /// Held in a token account, like any token.
    PlainNft,
}

/// The marketplace's kinds of account that we read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Market,
    Listing,
    Offer,
    Escrow,
}

impl Kind {
    /// The bytes that such an account begins with.
    pub(super) fn tag(self) -> [u8; 8] {
        let tag = match self {
            Self::Market => MARKET_STATE,
            Self::Listing => LISTING,
            Self::Offer => OFFER,
            Self::Escrow => ESCROW,
        };
        tag.to_be_bytes()
    }

    /// Where it names its card, if it does.
    pub(super) fn mint_offset(self) -> Option<usize> {
        match self {
            Self::Listing => Some(LISTING_MINT_AT),
            Self::Offer => Some(OFFER_MINT_AT),
            Self::Market | Self::Escrow => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ListingAccount {
    pub mint: Address,
    pub collection: Address,
    pub seller: Address,
    pub standard: Standard,
    pub price: Usdc,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OfferAccount {
    pub mint: Address,
    pub collection: Address,
    pub bidder: Address,
    pub price: Usdc,
    pub created: i64,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProgramAccount {
    Listing(ListingAccount),
    /// A sound listing of a card that is neither in Collector Crypt's two collections nor a plain
    /// NFT.
    ForeignListing {
        mint: Address,
    },
    Offer(OfferAccount),
    Escrow {
        wallet: Address,
        balance: Usdc,
    },
    Market {
        fee: Fee,
        /// Nothing can be bought or sold.
        is_paused: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum AccountFlaw {
    #[error("it is of a kind that is not read")]
    UnknownKind,
    #[error("its owner, size, address or price is wrong")]
    Malformed,
    #[error("its last 8 bytes are no plausible expiry")]
    ImplausibleExpiry,
}

impl AccountFlaw {
    pub fn discard(self) -> Discard {
        match self {
            Self::UnknownKind => Discard::UnknownAccount,
            Self::Malformed | Self::ImplausibleExpiry => Discard::BadAccount,
        }
    }
}

impl Account {
    pub fn from_reply(account: &UiAccount) -> Option<Self> {
        // We ask for nothing else, and the other encodings can take unbounded time or memory.
        let UiAccountData::Binary(_, UiAccountEncoding::Base64) = account.data else {
            return None;
        };
        Some(Self {
            owner: account.owner.parse().ok()?,
            lamports: account.lamports,
            data: account.data.decode()?,
        })
    }

    pub fn bytes<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.data.get(at..)?.first_chunk().copied()
    }

    pub fn address(&self, at: usize) -> Option<Address> {
        self.bytes(at).map(Address)
    }

    fn amount(&self, at: usize) -> Option<Usdc> {
        self.bytes(at).map(u64::from_le_bytes).map(Usdc::from_micro)
    }

    /// No order is for nothing.
    fn price(&self, at: usize) -> Option<Usdc> {
        self.amount(at).filter(|price| *price != Usdc::ZERO)
    }

    fn time(&self, at: usize) -> Option<Timestamp> {
        Timestamp::from_second(i64::from_le_bytes(self.bytes(at)?)).ok()
    }

    /// Reads an account of the marketplace that was found at `address`.
    pub fn decode(&self, address: Address) -> Result<ProgramAccount, AccountFlaw> {
        if self.owner != MARKETPLACE {
            return Err(AccountFlaw::Malformed);
        }
        let decoded = match self.bytes(0).map(u64::from_be_bytes) {
            Some(LISTING) => self.listing(address),
            Some(OFFER) => return self.offer(address).map(ProgramAccount::Offer),
            Some(ESCROW) => self.escrow(address),
            Some(MARKET_STATE) => self.market(address),
            _ => return Err(AccountFlaw::UnknownKind),
        };
        decoded.ok_or(AccountFlaw::Malformed)
    }

    /// The stored bump makes this one hash, where a search for it would test points on the curve.
    fn is_derived<const N: usize>(
        &self,
        address: Address,
        seeds: &[&[u8]; N],
        bump_at: usize,
    ) -> bool {
        let Some(bump) = self.data.get(bump_at) else {
            return false;
        };
        let derived = Pubkey::derive_address(seeds, Some(*bump), &MARKETPLACE.0.into());
        derived.to_bytes() == address.0
    }

    fn listing(&self, address: Address) -> Option<ProgramAccount> {
        let seller = self.address(8)?;
        let mint = self.address(LISTING_MINT_AT)?;
        if self.data.len() < 162
            || !self.is_derived(address, &[b"listing", &mint.0, &seller.0], 104)
        {
            return None;
        }
        let collection = self.address(72)?;
        let standard = match (collection, self.data.get(113)?) {
            (CORE_COLLECTION, 3) => Standard::Core,
            (PNFT_COLLECTION, 0) => Standard::Pnft,
            // The program lists these only from collections that Collector Crypt has allowed.
            (_, 2) => Standard::PlainNft,
            _ => return Some(ProgramAccount::ForeignListing { mint }),
        };
        Some(ProgramAccount::Listing(ListingAccount {
            mint,
            collection,
            seller,
            standard,
            price: self.price(105)?,
            created_at: self.time(114)?,
            updated_at: self.time(122)?,
        }))
    }

    fn offer(&self, address: Address) -> Result<OfferAccount, AccountFlaw> {
        use AccountFlaw::Malformed;

        let mint = self.address(OFFER_MINT_AT).ok_or(Malformed)?;
        let bidder = self.address(72).ok_or(Malformed)?;
        let has_known_size = [161, 169].contains(&self.data.len());
        if !has_known_size || !self.is_derived(address, &[b"offer", &mint.0, &bidder.0], 104) {
            return Err(Malformed);
        }
        let created = self.time(113).ok_or(Malformed)?.as_second();
        let expires_at = self.offer_expiry(created)?;
        Ok(OfferAccount {
            mint,
            collection: self.address(40).ok_or(Malformed)?,
            bidder,
            price: self.price(105).ok_or(Malformed)?,
            created,
            expires_at,
        })
    }

    /// That an offer's longer form ends in an expiry, in seconds and with 0 for none, is inferred.
    fn offer_expiry(&self, created: i64) -> Result<Option<Timestamp>, AccountFlaw> {
        let expiry = self.bytes(161).map_or(0, i64::from_le_bytes);
        if expiry == 0 {
            return Ok(None);
        }
        if !(created..=created + LONGEST_OFFER_SECONDS).contains(&expiry) {
            return Err(AccountFlaw::ImplausibleExpiry);
        }
        let expires_at = self.time(161).ok_or(AccountFlaw::Malformed)?;
        Ok(Some(expires_at))
    }

    fn escrow(&self, address: Address) -> Option<ProgramAccount> {
        let wallet = self.address(8)?;
        if !self.is_derived(address, &[b"user_escrow", &wallet.0], 40) {
            return None;
        }
        Some(ProgramAccount::Escrow {
            wallet,
            balance: self.amount(41)?,
        })
    }

    fn market(&self, address: Address) -> Option<ProgramAccount> {
        let basis_points = u16::from_le_bytes(self.bytes(141)?);
        if address != MARKET || basis_points > 10_000 {
            return None;
        }
        let is_paused = *self.data.get(151)? != 0;
        Some(ProgramAccount::Market {
            fee: Fee(basis_points),
            is_paused,
        })
    }

    /// The token in which the Market account prices its cards. It differs between clusters.
    pub fn market_currency(&self) -> Option<Address> {
        self.address(154)
    }

    /// How many units of `mint` this token account holds for `owner`, if it is such an account.
    pub fn tokens(&self, owner: Address, mint: Address) -> Option<u64> {
        let is_token_account = self.owner == TOKEN && self.data.len() == 165;
        if !is_token_account || self.address(0)? != mint || self.address(32)? != owner {
            return None;
        }
        self.bytes(64).map(u64::from_le_bytes)
    }

    /// Frozen USDC cannot pay. A pNFT's account is always frozen, and that means nothing.
    pub fn is_frozen(&self) -> bool {
        self.data.get(108) == Some(&2)
    }

    /// Who owns this Core asset, if it is one.
    pub fn core_owner(&self) -> Option<Address> {
        let is_asset = self.owner == CORE && self.data.first() == Some(&1);
        if !is_asset {
            return None;
        }
        self.address(1)
    }

    /// The collection that this Core asset belongs to.
    pub fn core_collection(&self) -> Option<Address> {
        let is_in_collection = self.core_owner().is_some() && self.data.get(33) == Some(&2);
        if !is_in_collection {
            return None;
        }
        self.address(34)
    }

    /// Whether this account, a Core asset or a token account, shows that `wallet` owns the card.
    pub fn proves_owner(&self, wallet: Address, mint: Address) -> bool {
        self.core_owner() == Some(wallet) || self.tokens(wallet, mint).is_some_and(|held| held > 0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const MINT: Address = Address([1; 32]);
    const BIDDER: Address = Address([2; 32]);
    const CREATED: i64 = 1_800_000_000;

    fn offer(tail: &[u8]) -> (Address, Account) {
        let (address, bump) =
            Pubkey::find_program_address(&[b"offer", &MINT.0, &BIDDER.0], &MARKETPLACE.0.into());
        let price = 31_500_000_u64.to_le_bytes();
        let created = CREATED.to_le_bytes();
        let fields: [&[u8]; _] = [
            &OFFER.to_be_bytes(),
            &MINT.0,
            &CORE_COLLECTION.0,
            &BIDDER.0,
            &[bump],
            &price,
            &created,
            &created,
            &[9; 32],
            tail,
        ];
        (
            Address(address.to_bytes()),
            Account {
                owner: MARKETPLACE,
                lamports: 1,
                data: fields.concat(),
            },
        )
    }

    fn expiry(tail: &[u8]) -> Result<Option<i64>, AccountFlaw> {
        let (address, account) = offer(tail);
        let ProgramAccount::Offer(offer) = account.decode(address)? else {
            panic!("not an offer")
        };
        Ok(offer.expires_at.map(Timestamp::as_second))
    }

    #[test]
    fn only_a_plausible_expiry_makes_a_usable_offer() {
        assert_eq!(expiry(&[]), Ok(None));
        assert_eq!(expiry(&[0; 8]), Ok(None));
        assert_eq!(
            expiry(&(CREATED + 60).to_le_bytes()),
            Ok(Some(CREATED + 60))
        );
        for wrong in [CREATED - 1, CREATED * 1000, -1, 7] {
            assert_eq!(
                expiry(&wrong.to_le_bytes()),
                Err(AccountFlaw::ImplausibleExpiry)
            );
        }
        assert_eq!(expiry(&[0; 4]), Err(AccountFlaw::Malformed));
    }

    #[test]
    fn another_programs_account_is_refused() {
        let (address, account) = offer(&[]);
        assert_eq!(
            Account {
                owner: TOKEN,
                ..account
            }
            .decode(address),
            Err(AccountFlaw::Malformed)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_change_to_what_identifies_an_offer_is_refused(
            at in prop_oneof![0..40usize, 72..105usize],
            flip in 1..=255u8,
        ) {
            let (address, mut account) = offer(&[]);
            account.data[at] ^= flip;
            prop_assert!(account.decode(address).is_err());
        }

        #[test]
        fn noise_under_a_real_discriminator_is_refused(
            kind in prop::sample::select(vec![LISTING, OFFER, ESCROW, MARKET_STATE]),
            noise in prop::collection::vec(any::<u8>(), 0..200),
        ) {
            let data = [&kind.to_be_bytes()[..], &noise].concat();
            let account = Account { owner: MARKETPLACE, lamports: 1, data };
            prop_assert!(account.decode(MINT).is_err());
        }
    }
}

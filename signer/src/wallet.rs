//! The key. Nothing outside this crate can have it sign bytes of its own choosing.

use std::{fs::File, os::unix::fs::MetadataExt, path::Path};

use market::Address;
use solana_keypair::Keypair;
use solana_signer::Signer;
use solana_transaction::versioned::VersionedTransaction;

use crate::SignerError;

const CHALLENGE_OPENING: &str = "Create a GrailSwap agent API key";

pub struct Wallet(Keypair);

impl Wallet {
    /// Reads a standard Solana keypair file that nobody else can read.
    pub fn read(path: &Path) -> Result<Self, SignerError> {
        let mut file = File::open(path).map_err(|cause| SignerError::file(path, cause))?;
        let about = file
            .metadata()
            .map_err(|cause| SignerError::file(path, cause))?;
        if about.mode() & 0o077 != 0 || about.uid() != nix::unistd::geteuid().as_raw() {
            return Err(SignerError::file(
                path,
                "another user can read this key. Give it to the signer's user, and `chmod 600` it",
            ));
        }
        // The library's own error may quote the file.
        let keypair = solana_keypair::read_keypair(&mut file);
        keypair.map(Self).map_err(|_| {
            SignerError::file(
                path,
                "it is not a keypair as `solana-keygen new` writes it: a JSON list of 64 numbers",
            )
        })
    }

    pub fn address(&self) -> Address {
        Address(self.0.pubkey().to_bytes())
    }

    /// Fills our place among the signatures, and leaves a sponsor's as it is.
    pub(crate) fn sign(&self, transaction: &mut VersionedTransaction) {
        let signature = self.0.sign_message(&transaction.message.serialize());
        let keys = transaction.message.static_account_keys();
        for (key, place) in keys.iter().zip(&mut transaction.signatures) {
            if *key == self.0.pubkey() {
                *place = signature;
            }
        }
    }

    /// Signs GrailSwap's request for proof of the wallet. With this opening, the bytes can be no
    /// transaction.
    pub fn sign_key_challenge(&self, message: &str, nonce: &str) -> Result<String, SignerError> {
        if !message.starts_with(CHALLENGE_OPENING) || message.len() > 2_000 {
            return Err(SignerError::Challenge(
                "it is not a request to create a GrailSwap key",
            ));
        }
        if !message.contains(&self.address().to_string())
            || nonce.is_empty()
            || !message.contains(nonce)
        {
            return Err(SignerError::Challenge(
                "it does not name this wallet and its own nonce",
            ));
        }
        Ok(self.0.sign_message(message.as_bytes()).to_string())
    }
}

//! Saves a long vector of numbers as one little-endian byte string, which is smaller and much
//! faster than an array. Mark the field `#[serde(with = "crate::state::packed")]`.
//!
//! A plain array is read too, so marking an existing field needs no migration.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use serde::de::{self, SeqAccess, Visitor, value::SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serializer};

use crate::memory::reserve;

const _: () = assert!(cfg!(target_endian = "little"));

pub fn serialize<T: Pod, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytemuck::cast_slice(values))
}

pub fn deserialize<'de, T, D>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    T: Pod + Deserialize<'de>,
    D: Deserializer<'de>,
{
    deserializer.deserialize_any(Numbers(PhantomData))
}

struct Numbers<T>(PhantomData<T>);

impl<'de, T: Pod + Deserialize<'de>> Visitor<'de> for Numbers<T> {
    type Value = Vec<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "numbers of {} bytes each", size_of::<T>())
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<T>, E> {
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(E::invalid_length(bytes.len(), &self));
        }
        let (mut values, count) = (Vec::new(), bytes.len() / size_of::<T>());
        reserve(&mut values, count, "loading the bandit").map_err(super::fail_with)?;
        values.resize(count, T::zeroed());
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
        Ok(values)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, array: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(array))
    }
}

//! A table whose values keep their numbers while others go. The number of one that has gone is used again.

use std::ops::{Index, IndexMut};

pub struct Slab<T> {
    slots: Vec<Option<T>>,
    free: Vec<usize>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    pub fn insert(&mut self, value: T) -> usize {
        let number = self.free.pop().unwrap_or(self.slots.len());
        self.slots.resize_with(self.slots.len().max(number + 1), || None);
        self.slots[number] = Some(value);
        number
    }

    pub fn get(&self, number: usize) -> Option<&T> {
        self.slots.get(number)?.as_ref()
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().flatten()
    }

    /// Returns the others.
    pub fn retain(&mut self, mut is_kept: impl FnMut(usize, &mut T) -> bool) -> Self {
        let mut removed = Self::default();
        for (number, slot) in self.slots.iter_mut().enumerate() {
            if let Some(value) = slot.take_if(|value| !is_kept(number, value)) {
                removed.insert(value);
                self.free.push(number);
            }
        }
        removed
    }
}

const GONE: &str = "a value stays for as long as its number is in use";

impl<T> Index<usize> for Slab<T> {
    type Output = T;

    fn index(&self, number: usize) -> &T {
        self.slots[number].as_ref().expect(GONE)
    }
}

impl<T> IndexMut<usize> for Slab<T> {
    fn index_mut(&mut self, number: usize) -> &mut T {
        self.slots[number].as_mut().expect(GONE)
    }
}

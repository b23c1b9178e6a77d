//! Which cards `CUDA_VISIBLE_DEVICES` leaves to a program. NVML itself ignores the variable.

/// What a card can be named by.
#[derive(Debug, Clone, Default)]
pub struct Identity {
    /// The model.
    pub name: String,
    /// `GPU-…`.
    pub uuid: String,
    /// `MIG-…`, for each of its slices.
    pub slices: Vec<String>,
}

/// Tells for each of `cards`, which are in PCI order, whether `list` may mean it.
///
/// CUDA numbers cards fastest first unless `pci_order`, and does not say how it ranks them. Among
/// cards of one model that is PCI order. Among several models an index cannot be resolved, so
/// every card stays in, and which of them the program held then decides.
pub fn visible(list: &str, pci_order: bool, cards: &[Identity]) -> Vec<bool> {
    let indices_resolve = pci_order || cards.iter().all(|card| card.name == cards[0].name);
    let mut visible = vec![false; cards.len()];
    for item in list.split(',').map(str::trim) {
        let Some(index) = resolve(item, cards) else { break };
        if item.starts_with(|c: char| c.is_ascii_digit()) && !indices_resolve {
            return vec![true; cards.len()];
        }
        visible[index] = true;
    }
    visible
}

fn resolve(item: &str, cards: &[Identity]) -> Option<usize> {
    // CUDA reads an index as C does, and ignores what follows its digits.
    let digits = item.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    if let Ok(index) = digits.parse() {
        return (index < cards.len()).then_some(index);
    }
    // Older drivers name a slice `MIG-GPU-uuid/instance/instance`.
    let prefix = item
        .strip_prefix("MIG-")
        .filter(|rest| rest.starts_with("GPU-"))
        .map_or(item, |rest| rest.split('/').next().unwrap_or(rest));
    let prefix = prefix.to_ascii_lowercase();
    let is_named = |card: &Identity| {
        card.slices.iter().chain([&card.uuid]).any(|id| id.to_ascii_lowercase().starts_with(&prefix))
    };
    let mut named = (0..cards.len()).filter(|&index| prefix.len() > "GPU-".len() && is_named(&cards[index]));
    named.next().filter(|_| named.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn left(list: &str, pci_order: bool, models: [&str; 3]) -> Vec<usize> {
        let ids = [("GPU-aa11", "MIG-0f0f"), ("GPU-aa22", "MIG-1e1e"), ("GPU-bb33", "MIG-2d2d")];
        let card = |(name, (uuid, slice)): (&str, (&str, &str))| Identity {
            name: name.into(),
            uuid: uuid.into(),
            slices: vec![slice.into()],
        };
        let cards: Vec<_> = models.into_iter().zip(ids).map(card).collect();
        let visible = visible(list, pci_order, &cards);
        (0..3).filter(|&index| visible[index]).collect()
    }

    #[test]
    fn every_spelling_selects_its_cards_and_an_invalid_one_ends_the_list() {
        let cases: [(&str, &[usize]); 10] = [
            ("2,0", &[0, 2]),
            ("0, 1", &[0, 1]),
            ("", &[]),
            ("-1", &[]),
            ("NoDevFiles", &[]),
            ("1,7,0", &[1]),
            ("GPU-bb,GPU-AA11", &[0, 2]),
            ("GPU-aa,2", &[]),
            ("MIG-1e1e", &[1]),
            ("MIG-GPU-bb33/1/0", &[2]),
        ];
        for (list, expected) in cases {
            assert_eq!(left(list, false, ["A100"; 3]), expected, "{list:?}");
        }
    }

    #[test]
    fn an_index_among_mixed_models_is_trusted_only_in_pci_order() {
        let mixed = ["T4", "A100", "T4"];
        assert_eq!(left("0", false, mixed), [0, 1, 2]);
        assert_eq!(left("0", true, mixed), [0]);
        assert_eq!(left("GPU-aa22", false, mixed), [1]);
    }
}

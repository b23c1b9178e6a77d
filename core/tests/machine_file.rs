//! The machine file as people write it, rightly and wrongly.

use hetcore::machine::{Covers, MachineFile};
use hetcore::units::{Seconds, Watts};

const FULL: &str = r#"
version = 1

[bmc]
address = "node7-bmc"
user = "reader"
password_file = "bmc.password"

[[meter]]
id = "pdu"
command = "read-pdu --outlet 7"
unit = "kwh"
period = "500 ms"

[[meter]]
id = "card"
command = "read-card"
unit = "Watts"
covers = "FPGA"
period = 2

[declared.cpu]
idle_w = 40
core_w = 6.5

[declared.fpga0]
idle_w = 22
busy_w = 61
"#;

fn refusal(text: &str) -> String {
    text.parse::<MachineFile>().unwrap_err().to_string()
}

#[test]
fn every_table_is_read() {
    let file: MachineFile = FULL.parse().unwrap();
    let [pdu, card] = &file.meters[..] else { panic!("two meters") };
    assert_eq!((pdu.unit.size, pdu.covers, pdu.period), (3.6e6, Covers::Node, Some(Seconds(0.5))));
    assert_eq!((card.unit.size, card.covers, card.period), (1.0, Covers::Fpga, Some(Seconds(2.0))));
    assert_eq!(file.declared.cpu.unwrap().power(4.0), Watts(66.0));
    assert_eq!(file.declared.devices["fpga0"].busy_w, Watts(61.0));
    assert_eq!(format!("\u{feff}{}", FULL.replace('\n', "\r\n")).parse(), Ok(file));
}

#[test]
fn a_password_file_lies_beside_the_machine_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("machine.toml");
    assert!(MachineFile::load(Some(&path)).unwrap_err().to_string().contains("machine.toml: No such file"));
    std::fs::write(&path, FULL).unwrap();
    let bmc = MachineFile::load(Some(&path)).unwrap().bmc.unwrap();
    assert_eq!(bmc.password_file, Some(folder.path().join("bmc.password")));
}

#[test]
fn mistakes_are_refused_with_their_line_and_cause() {
    for (right, wrong, message) in [
        ("version = 1", "version = 2", "line 2: this release reads version 1, not 2"),
        ("core_w = 6.5", "core_w = -1", "line 24: write watts as a plain number"),
        ("core_w = 6.5", "core_w = nan", "line 24: write watts as a plain number"),
        ("core_w = 6.5", "cores_w = 6.5", "unknown field `cores_w`, expected `idle_w` or `core_w`"),
        ("busy_w = 61", "busy_w = 6", "at least idle_w"),
        ("\"kwh\"", "\"MJ\"", "line 12: \"MJ\" is not one of the units"),
        ("period = 2", "period = 0", "between 10ms and 1h"),
        ("id = \"card\"", "id = \"pdu\"", "two meters have the id"),
        ("id = \"card\"", "id = \"=1+1\"", "an id is"),
        ("user = \"reader\"", "", "an address needs a user"),
    ] {
        let refusal = refusal(&FULL.replace(right, wrong));
        assert!(refusal.contains(message), "{wrong}: {refusal}");
    }
}

#[test]
fn no_message_shows_the_password() {
    for line in ["password = 8675309", "password = x8675309", "password = \"8675309", "pasword = \"8675309\""]
    {
        let refusal = refusal(&format!("[bmc]\n{line}"));
        assert!(refusal.starts_with("line 2: ") && !refusal.contains("8675309"), "{refusal}");
    }
    let file: MachineFile = "[bmc]\npassword = \"8675309\"".parse().unwrap();
    assert!(!format!("{file:?}").contains("8675309"));
}

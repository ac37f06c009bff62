//! Sets of node names.

use gate_fleet::names::{Error, expand, fold};

#[test]
fn a_set_is_expanded_in_counting_order_and_folded_again() {
    assert_eq!(expand("n[9-11],login1 n2\r\nn9!n10").unwrap(), ["login1", "n2", "n9", "n11"]);
    for set in ["r12n[01-32]", "r[1-2]n[01-03]", "gpu[1,3-4].example.org", "10.0.0.[1-4]", "r[1-300]n[01-32]"] {
        assert_eq!(fold(expand(set).unwrap().iter().map(String::as_str)), set);
    }
}

#[test]
fn any_text_is_a_set_that_folds_to_itself_or_is_refused() {
    let pieces =
        ["n", "r1", "0", "07", "99", "0000", "4294", "[", "]", "[1-3]", "[08-11]", "-", ",", "/", "!", "^", ".", " "];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let text: String = (0..rng.usize(1..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        if let Some(names) = expand(&text).ok().filter(|names| names.len() < 500) {
            assert_eq!(expand(&fold(names.iter().map(String::as_str))), Ok(names), "{text}");
        }
    }
}

#[test]
fn a_name_that_no_set_can_hold_is_kept_as_it_is() {
    assert_eq!(fold(["n1", "n[1-99999999]", "n2", "n99999999999"]), "n[1-2],n[1-99999999],n99999999999");
}

#[test]
fn what_is_no_set_of_hosts_is_refused() {
    for set in ["n[1-4000000000]", "1-4000000000", "a[1-999]b[1-999]", "a[1-150000],b[1-150000]", "n[1-4000000000/2]"] {
        assert_eq!(expand(set), Err(Error::TooMany), "{set}");
    }
    assert_eq!(expand("n1,@rack"), Err(Error::Group));
    for set in [
        "",
        " ",
        "n1!n1",
        "n[1-",
        "n[5-1]",
        "n[1-5/0]",
        "n00000000001",
        "-oops",
        "../n1",
        "n1;ls",
        "$(id)",
        "n*",
        "(n1)",
    ] {
        assert!(expand(set).is_err(), "{set}");
    }
}

//! Splits a variable or a file into the words that a JVM would get.

/// As the launcher and HotSpot do: quotes of either kind hold a word together, and `#` before one starts a comment.
pub fn split(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for line in text.lines() {
        let (mut word, mut quote) = (String::new(), None);
        for letter in line.chars() {
            match (letter, quote) {
                ('"' | '\'', None) => quote = Some(letter),
                ('#', None) if word.is_empty() => break,
                (_, None) if letter.is_whitespace() => words.push(std::mem::take(&mut word)),
                _ if quote == Some(letter) => quote = None,
                _ => word.push(letter),
            }
        }
        words.push(word);
    }
    words.retain(|word| !word.is_empty());
    words
}

/// The same for the launcher's `@file`. Within quotes a backslash escapes a letter, or joins the next line on.
pub fn split_argument_file(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match (letter, quote) {
            ('\n' | '\r', _) | (' ' | '\t' | '\x0c', None) => {
                words.push(std::mem::take(&mut word));
                quote = None;
            }
            ('"' | '\'', None) => quote = Some(letter),
            ('#', None) => while letters.next_if(|next| !matches!(next, '\n' | '\r')).is_some() {},
            ('\\', Some(_)) => match letters.next() {
                Some('\n' | '\r') => while letters.next_if(char::is_ascii_whitespace).is_some() {},
                Some('n') => word.push('\n'),
                Some('r') => word.push('\r'),
                Some('t') => word.push('\t'),
                Some('f') => word.push('\x0c'),
                other => word.extend(other),
            },
            _ if quote == Some(letter) => quote = None,
            _ => word.push(letter),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// For a shell's text, where quotes may hold several flags together.
pub fn split_loosely(text: &str) -> Vec<String> {
    split(&text.replace(['"', '\''], ""))
}

-- A message's numbers, and what is left without them. `#` stands for a number that is masked already.
CREATE MACRO without_numbers(words) AS regexp_replace(words, '[0-9#]+(?:[.,][0-9#]+)*', '#', 'g');

CREATE MACRO duration_unit() AS '(?:[mnµu]?s|(?:milli|micro|nano)?sec(?:ond)?s?|millis|min(?:ute)?s?)\b';

-- What two messages must share to be one way of failing. A runner prints 950ms, but 1.2s.
CREATE MACRO only_words(words) AS regexp_replace(without_numbers(words), '# ?' || duration_unit(), '#', 'g');

CREATE MACRO only_numbers(words) AS regexp_replace(words, '[^0-9#]*([0-9#]+(?:[.,][0-9#]+)*)?', '$1 ', 'g');

CREATE MACRO is_timeout(status, summary) AS status = 'timeout' OR regexp_like(summary, '(?i)timed? ?out|deadline|time limit');

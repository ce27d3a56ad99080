"""Every bound on what one model holds. The service's own limits build on these."""

FEATURES_MAX = 4096
CLASSES_MAX = 1024
CATEGORIES_MAX = 1024  # for each feature; later ones are learned as one unnamed category
NAME_LENGTH_MAX = 256  # characters in a feature name, a class name or an id
TEXT_LENGTH_MAX = 1024  # characters in a category; longer text is the unnamed category too
MESSAGE_LENGTH_MAX = 20_000  # characters of a text that are read; the rest are passed over
DIMENSIONS_MAX = 8192  # of a vector, and items in any list
DERIVED_FEATURES_MAX = 2048  # parts of times, and what ids and text say for each class
BATCH_CELLS_MAX = 50_000_000  # rows times distinct feature names
PHRASE_WORDS = 4  # a category with so many has its words read
WATCHED_VALUES = 200  # of a numeric feature, after which ids and Unix times are noticed
VOICES_MAX = 6  # the trees and the advisers
DEPTH_MAX = 64
TREES_PER_CLASS_MAX = 16
WINDOW_ROWS_MAX = 5_000_000
WINDOW_BYTES_MIN = 1 << 20
WINDOW_BYTES_MAX = 4 << 30
EVENTS_KEPT = 2048

"""The stored form of a model's trees and counters, which its digest is made from too."""

// Working memory whose type only its owner knows.
#pragma once

#include <memory>

class Scratch {
public:
    // The first call makes the object, with every field zero. Each call must name the same type.
    template <class T>
    T *get() {
        if (!object_) object_ = std::make_shared<T>();
        return static_cast<T *>(object_.get());
    }

private:
    std::shared_ptr<void> object_;
};
